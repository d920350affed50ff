package aggregation

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/request/headerrequest"
)

func TestOnlyTheSameCallerIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proxy := &authenticatorfactory.RequestHeaderConfig{
			UsernameHeaders: headerrequest.StaticStringSlice{"x-remote-user"}, UIDHeaders: headerrequest.StaticStringSlice{"X-Remote-Uid"},
			GroupHeaders: headerrequest.StaticStringSlice{"X-Remote-Group"}, ExtraHeaderPrefixes: headerrequest.StaticStringSlice{"X-Remote-Extra-"},
		}
		asked := false
		remembering := rememberCertificates(authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
			asked = true
			return &authenticator.Response{}, r.Header.Get("X-Remote-User") != "refused", nil
		}), proxy, 10*time.Second)
		lasting, ending := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}, &x509.Certificate{NotAfter: time.Now().Add(time.Second)}
		for i, step := range []struct {
			wait        time.Duration
			certificate *x509.Certificate
			header      http.Header
			remembered  bool
		}{
			{0, lasting, nil, false},
			{0, lasting, http.Header{"Accept": {"text/plain"}}, true},
			{0, lasting, http.Header{"Authorization": {"Bearer a"}}, false},
			{0, lasting, http.Header{"Upgrade": {"websocket"}}, false},
			{0, lasting, http.Header{"X-Remote-User": {"a"}}, false},
			{0, lasting, http.Header{"X-Remote-User": {"a"}}, true},
			{0, lasting, http.Header{"X-Remote-User": {"b"}}, false},
			{0, lasting, http.Header{"X-Remote-User": {"a"}, "X-Remote-Group": {"g"}}, false},
			{0, lasting, http.Header{"X-Remote-User": {"a"}, "X-Remote-Uid": {"1"}}, false},
			{0, lasting, http.Header{"X-Remote-User": {"a"}, "X-Remote-Extra-Scope": {"s"}}, false},
			{0, lasting, http.Header{"X-Remote-User": {"refused"}}, false},
			{0, lasting, http.Header{"X-Remote-User": {"refused"}}, false},
			{0, ending, nil, false},
			{0, ending, nil, true},
			{2 * time.Second, ending, nil, false},
			{9 * time.Second, lasting, nil, false},
		} {
			time.Sleep(step.wait)
			asked = false
			request := &http.Request{Header: step.header, TLS: &tls.ConnectionState{PeerCertificates: []*x509.Certificate{step.certificate}}}
			if _, _, err := remembering.AuthenticateRequest(request); err != nil || asked == step.remembered {
				t.Errorf("step %d, with %v: asked is %t, with the error %v", i, step.header, asked, err)
			}
		}
	})
}
