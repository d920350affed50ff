package aggregation

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
)

// rememberedCallers bounds the memory of rememberCertificates.
const rememberedCallers = 1024

// caller is all that decides who sent a request with a certificate and no token.
type caller struct {
	// certificate is the one that the handshake parsed, so another connection is checked anew.
	certificate *x509.Certificate
	headers     string
}

// rememberCertificates spares the check of a signature at every request. As for a
// token, an accepted caller is remembered for a while, but never past a certificate's end.
func rememberCertificates(next authenticator.Request, proxy *authenticatorfactory.RequestHeaderConfig, lifetime time.Duration) authenticator.Request {
	accepted := cache.NewLRUExpireCache(rememberedCallers)
	return authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 || r.Header["Authorization"] != nil || r.Header["Upgrade"] != nil {
			return next.AuthenticateRequest(r)
		}
		key := caller{r.TLS.PeerCertificates[0], proxyHeaders(r.Header, proxy)}
		if response, ok := accepted.Get(key); ok {
			return response.(*authenticator.Response), true, nil
		}
		response, ok, err := next.AuthenticateRequest(r)
		if ok && err == nil {
			left := lifetime
			for _, certificate := range r.TLS.PeerCertificates {
				left = min(left, time.Until(certificate.NotAfter))
			}
			if left > 0 {
				accepted.Add(key, response, left)
			}
		}
		return response, ok, err
	})
}

// proxyHeaders returns the headers by which a front proxy names its user.
func proxyHeaders(all http.Header, proxy *authenticatorfactory.RequestHeaderConfig) string {
	if proxy == nil {
		return ""
	}
	starts := slices.Concat(proxy.UsernameHeaders.Value(), proxy.UIDHeaders.Value(), proxy.GroupHeaders.Value(), proxy.ExtraHeaderPrefixes.Value())
	var lines []string
	for name, values := range all {
		if slices.ContainsFunc(starts, func(start string) bool {
			return len(name) >= len(start) && strings.EqualFold(name[:len(start)], start)
		}) {
			lines = append(lines, fmt.Sprintf("%q%q", name, values))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
