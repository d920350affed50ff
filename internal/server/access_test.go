package server_test

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	certutil "k8s.io/client-go/util/cert"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/internal/support/buildinfo"
)

func TestStandalone(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, pooltest.API())
	closed := []servertest.Request{
		create("pool", "image"), get(pools("v1")), get(pools("v1") + "?watch=true"), get("/"), get("/api"), get("/api/v1/namespaces/default"),
		get("/apis"), get("/openapi/v2"), get("/openapi/v3"), get("/version"), get("/metrics"), get("/statusz"), get("/healthz/../metrics"),
	}
	refused := func(t *testing.T, config *rest.Config, wantCode int) {
		t.Helper()
		for _, request := range closed {
			if code, _ := servertest.Do(t, config, request); code != wantCode {
				t.Errorf("%s %s: got %d, want %d", request.Method, request.Path, code, wantCode)
			}
		}
	}

	t.Run("without credentials only health answers", func(t *testing.T) {
		anonymous := rest.AnonymousClientConfig(s.Config)
		for _, path := range []string{"/healthz", "/livez", "/readyz"} {
			if code, body := servertest.Do(t, anonymous, get(path)); code != http.StatusOK {
				t.Errorf("%s: got %d: %s", path, code, body)
			}
		}
		refused(t, anonymous, http.StatusUnauthorized)
		anonymous.BearerToken = "guess"
		refused(t, anonymous, http.StatusUnauthorized)
	})

	t.Run("the admin of another folder is a stranger", func(t *testing.T) {
		stranger := rest.CopyConfig(s.Config)
		other := servertest.Start(t, pooltest.API())
		stranger.CertData, stranger.KeyData = other.Config.CertData, other.Config.KeyData
		refused(t, stranger, http.StatusUnauthorized)
	})

	t.Run("an impersonated user has no rights", func(t *testing.T) {
		user := rest.CopyConfig(s.Config)
		user.Impersonate.UserName = "someone"
		refused(t, user, http.StatusForbidden)
	})

	t.Run("profiling is off", func(t *testing.T) {
		expect(t, s, get("/debug/pprof/"), http.StatusNotFound)
	})

	t.Run("version tells the build", func(t *testing.T) {
		info := decode[version.Info](t, expect(t, s, get("/version"), http.StatusOK))
		parsed, err := utilversion.ParseSemantic(info.GitVersion)
		check(t, err)
		if want := "strata." + strings.ReplaceAll(buildinfo.Read().Version, "+", "."); parsed.Major() != 1 || parsed.BuildMetadata() != want {
			t.Errorf("got %s, want v1.x.y+%s", info.GitVersion, want)
		}
	})

	t.Run("kubectl finds what it needs of the core API", func(t *testing.T) {
		expect(t, s, get("/api/v1/namespaces/any"), http.StatusOK, `"name": "any"`)
		expect(t, s, servertest.Request{Method: http.MethodPost, Path: "/api/v1/namespaces", Body: "{}"}, http.StatusMethodNotAllowed, "use any name")
		for _, legacy := range []bool{false, true} {
			client := discovery.NewDiscoveryClientForConfigOrDie(s.Config)
			client.UseLegacyDiscovery = legacy
			groups, err := restmapper.GetAPIGroupResources(client)
			check(t, err)
			_, err = restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(schema.GroupKind{Kind: "List"}, "v1")
			check(t, err)
		}
	})

	t.Run("a foreground deletion waits for no collector", func(t *testing.T) {
		expect(t, s, create("owner", "image"), http.StatusCreated)
		expect(t, s, servertest.Request{Method: http.MethodDelete, Path: pools("v1") + "/owner?propagationPolicy=Foreground"}, http.StatusOK)
		expect(t, s, get(pools("v1")+"/owner"), http.StatusNotFound)
	})
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func encryptionConfig(t *testing.T, key string) string {
	return writeFile(t, `{"apiVersion":"apiserver.config.k8s.io/v1","kind":"EncryptionConfiguration","resources":[{
		"resources":["workerpools.`+group+`"],"providers":[{"secretbox":{"keys":[{"name":"one","secret":"`+key+`"}]}}]}]}`)
}

func TestUpstreamFlagsTakeEffect(t *testing.T) {
	t.Parallel()
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	auditLog := writeFile(t, "")
	s := servertest.Start(t, pooltest.API(),
		"--tls-cert-file", writeFile(t, string(cert)), "--tls-private-key-file", writeFile(t, string(key)),
		"--audit-log-path", auditLog,
		"--audit-policy-file", writeFile(t, `{"apiVersion":"audit.k8s.io/v1","kind":"Policy","rules":[{"level":"RequestResponse"}]}`),
		"--encryption-provider-config", encryptionConfig(t, base64.StdEncoding.EncodeToString(make([]byte, 32))),
		"--etcd-prefix", "/elsewhere", "--watch-cache=false", "--profiling")

	// The kubeconfig works beside a certificate that its CA did not sign.
	expect(t, s, create("pool", "audited-image"), http.StatusCreated)
	trusting := rest.CopyConfig(s.Config)
	trusting.CAData, trusting.ServerName = cert, ""
	if code, body := servertest.Do(t, trusting, get("/debug/pprof/")); code != http.StatusOK {
		t.Errorf("got %d: %s", code, body)
	}
	stored, err := s.Etcd().Get(t.Context(), "/elsewhere/"+group+"/workerpools/default/pool")
	check(t, err)
	mentions(t, string(stored.Kvs[0].Value), "k8s:enc:secretbox:v1:one:")
	s.Stop()
	events, err := os.ReadFile(auditLog)
	check(t, err)
	mentions(t, string(events), `"username":"admin"`, "audited-image")
}
