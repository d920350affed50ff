//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/strata/strata/internal/servertest/ports"
	"github.com/strata/strata/test/cluster"
)

// direct returns a configuration with the credentials of another, for a
// replica's own port. The host then checks nothing on the way.
func (c *testCluster) direct(t *testing.T, server *cluster.Server, credentials *rest.Config) *rest.Config {
	t.Helper()
	config, err := server.DirectConfig(t.Context())
	check(t, err)
	config.CertData, config.KeyData, config.BearerToken = credentials.CertData, credentials.KeyData, credentials.BearerToken
	return config
}

// send makes a request with no body, and returns the answer without its own.
func send(ctx context.Context, config *rest.Config, method, path string, header http.Header) (*http.Response, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, config.Host+path, nil)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	return response, response.Body.Close()
}

func statusCode(t *testing.T, config *rest.Config, method, path string, header http.Header) int {
	t.Helper()
	response, err := send(t.Context(), config, method, path, header)
	check(t, err)
	return response.StatusCode
}

func poolsPath(version, namespace string) string {
	return "/apis/" + group + "/" + version + "/namespaces/" + namespace + "/workerpools"
}

func TestEachRightIsCheckedByItself(t *testing.T) {
	namespace, k := inSharedCluster(t)
	rights := []struct{ verb, resource, method, path string }{
		{"get", "workerpools", http.MethodGet, "/absent"},
		{"list", "workerpools", http.MethodGet, ""},
		{"watch", "workerpools", http.MethodGet, "?watch=true"},
		{"create", "workerpools", http.MethodPost, ""},
		{"update", "workerpools", http.MethodPut, "/absent"},
		{"patch", "workerpools", http.MethodPatch, "/absent"},
		{"delete", "workerpools", http.MethodDelete, "/absent"},
		{"deletecollection", "workerpools", http.MethodDelete, ""},
		{"get", "workerpools/status", http.MethodGet, "/absent/status"},
		{"update", "workerpools/status", http.MethodPut, "/absent/status"},
		{"patch", "workerpools/status", http.MethodPatch, "/absent/status"},
		{"get", "workerpools/scale", http.MethodGet, "/absent/scale"},
		{"update", "workerpools/scale", http.MethodPut, "/absent/scale"},
		{"patch", "workerpools/scale", http.MethodPatch, "/absent/scale"},
	}
	var roles strings.Builder
	for i, right := range rights {
		fmt.Fprintf(&roles, `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: user-%[1]d}, rules: [{apiGroups: [%[2]s], resources: [%[3]s], verbs: [%[4]s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: user-%[1]d}, roleRef: {kind: Role, name: user-%[1]d}, subjects: [{kind: User, name: user-%[1]d}]}
`, i, group, right.resource, right.verb)
	}
	k.apply(roles.String())

	for i, held := range rights {
		throughHost, err := shared.User(fmt.Sprint("user-", i))
		check(t, err)
		path := poolsPath(poolVersions[i%len(poolVersions)].name, namespace)
		eventually(t, func(context.Context) error {
			if statusCode(t, throughHost, held.method, path+held.path, nil) == http.StatusForbidden {
				return fmt.Errorf("the right to %s %s has no effect", held.verb, held.resource)
			}
			return nil
		})
		for _, config := range []*rest.Config{throughHost, shared.direct(t, shared.servers[0], throughHost)} {
			for _, tried := range rights {
				code := statusCode(t, config, tried.method, path+tried.path, nil)
				if (code == http.StatusForbidden) == (tried == held) || code == http.StatusUnauthorized || code >= 500 {
					t.Errorf("at %s, a user who may %s %s got %d for %s %s", config.Host, held.verb, held.resource, code, tried.verb, tried.resource)
				}
			}
		}
	}
}

func TestViewEditAndAdminCoverPools(t *testing.T) {
	_, k := inSharedCluster(t)
	for role, mayWrite := range map[string]string{"view": "no", "edit": "yes", "admin": "yes"} {
		k.run("create", "rolebinding", role, "--clusterrole="+role, "--user="+role)
		for question, want := range map[string]string{
			"list workerpools":                        "yes",
			"create workerpools":                      mayWrite,
			"patch workerpools --subresource=scale":   mayWrite,
			"update workerpools --subresource=status": "no",
		} {
			eventually(t, func(context.Context) error {
				// kubectl exits 1 when it says no.
				answer, err := k.try(append([]string{"auth", "can-i", "--as=" + role}, strings.Fields(question)...)...)
				if strings.TrimSpace(answer) != want {
					return fmt.Errorf("can %s %s? %q (%v), want %s", role, question, answer, err, want)
				}
				return nil
			})
		}
	}
}

func TestOnlyTheFrontProxyMayNameAUser(t *testing.T) {
	namespace, k := inSharedCluster(t)
	stranger, err := shared.User("stranger")
	check(t, err)
	namesake, err := shared.User(cluster.FrontProxyName)
	check(t, err)
	otherCA, err := cluster.NewAuthority("front-proxy-ca")
	check(t, err)
	forged, err := otherCA.Issue(cluster.FrontProxyName)
	check(t, err)
	k.run("create", "serviceaccount", "robot")
	kubeconfig, err := shared.ServiceAccountKubeconfig(t.Context(), namespace, "robot")
	check(t, err)
	robot, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	check(t, err)

	for caller, test := range map[string]struct {
		credentials *rest.Config
		want        int
	}{
		"the front proxy":               {frontProxyCredentials(t, shared), http.StatusOK},
		"no credentials":                {&rest.Config{}, http.StatusUnauthorized},
		"a wrong token":                 {&rest.Config{BearerToken: "wrong"}, http.StatusUnauthorized},
		"a certificate from another CA": {withCertificate(forged), http.StatusUnauthorized},
		"a user":                        {stranger, http.StatusForbidden},
		"a user with the proxy's name":  {namesake, http.StatusForbidden},
		"a service account":             {robot, http.StatusForbidden},
	} {
		config := shared.direct(t, shared.servers[0], test.credentials)
		wantEqual(t, "the answer to "+caller, statusCode(t, config, http.MethodGet, poolsPath("v1", namespace), claimToBeAdmin()), test.want)
	}
	nobody := shared.direct(t, shared.servers[0], &rest.Config{})
	for path, want := range map[string]int{"/readyz": 200, "/livez": 200, "/version": 401, "/metrics": 401, "/apis": 401} {
		wantEqual(t, "the answer to nobody at "+path, statusCode(t, nobody, http.MethodGet, path, nil), want)
	}
}

func claimToBeAdmin() http.Header {
	return http.Header{"X-Remote-User": {"admin"}, "X-Remote-Group": {"system:masters"}}
}

func withCertificate(pair cluster.KeyPair) *rest.Config {
	return &rest.Config{TLSClientConfig: rest.TLSClientConfig{CertData: pair.Cert, KeyData: pair.Key}}
}

func frontProxyCredentials(t *testing.T, c *testCluster) *rest.Config {
	return withCertificate(cluster.KeyPair{Cert: []byte(readFile(t, c.FrontProxy+".crt")), Key: []byte(readFile(t, c.FrontProxy+".key"))})
}

func TestAuditAndFairnessKnowTheUserBehindTheProxy(t *testing.T) {
	namespace, k := inSharedCluster(t)
	k.run("create", "rolebinding", "edit", "--clusterrole=strata-edit", "--user="+namespace)
	k.apply(fmt.Sprintf(`
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: %[1]s}
spec:
  matchingPrecedence: 500
  priorityLevelConfiguration: {name: workload-high}
  rules:
  - subjects: [{kind: User, user: {name: %[1]s}}]
    resourceRules: [{verbs: ["*"], apiGroups: [%[2]s], resources: ["*"], namespaces: ["*"]}]`, namespace, group))
	user, err := shared.User(namespace)
	check(t, err)
	eventually(t, func(ctx context.Context) error {
		_, err := poolClient(user, namespace).Create(ctx, newPool("audited"), metav1.CreateOptions{})
		return err
	})
	eventually(t, func(context.Context) error {
		if !strings.Contains(shared.serverLogs(), `"verb":"create","user":{"username":"`+namespace+`"`) {
			return errors.New("no audit event names the user")
		}
		return nil
	})
	want := k.field("flowschema", namespace, "{.metadata.uid}")
	eventually(t, func(ctx context.Context) error {
		response, err := send(ctx, shared.direct(t, shared.servers[0], user), http.MethodGet, poolsPath("v1", namespace), nil)
		if err == nil && response.Header.Get(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID) != want {
			err = fmt.Errorf("the request did not match its FlowSchema: %v", response.Header)
		}
		return err
	})
}

func TestStartUpSaysWhatIsWrong(t *testing.T) {
	namespace, k := inSharedCluster(t)
	k.run("create", "serviceaccount", "partial")
	k.run("create", "clusterrolebinding", namespace, "--clusterrole=system:auth-delegator", "--serviceaccount="+namespace+":partial")
	partial, err := shared.ServiceAccountKubeconfig(t.Context(), namespace, "partial")
	check(t, err)
	port, err := ports.Free()
	check(t, err)
	kubeconfig := func(config *rest.Config) string {
		path := t.TempDir() + "/kubeconfig"
		check(t, cluster.WriteKubeconfig(path, config))
		return "--kubeconfig=" + path
	}
	certificate := t.TempDir() + "/other"
	check(t, shared.CA.IssueFiles(certificate, "other.example.com"))

	for _, test := range []struct{ args, want []string }{
		{[]string{"--kubeconfig=" + partial}, []string{
			"get, list, watch namespaces", "update resourcequotas/status", `apiservices.apiregistration.k8s.io "v1beta1.workloads.strata.dev"`,
			`configmaps "extension-apiserver-authentication" in namespace kube-system`, `secrets "strata-serving-cert"`, "strata manifests",
		}},
		{[]string{"--kubeconfig=absent"}, []string{`the kubeconfig "absent" cannot be used`}},
		{[]string{kubeconfig(&rest.Config{Host: fmt.Sprint("https://127.0.0.1:", port)})}, []string{"cannot be reached", "connection refused"}},
		{[]string{kubeconfig(&rest.Config{Host: shared.Config.Host, BearerToken: "wrong", TLSClientConfig: rest.TLSClientConfig{CAData: shared.CA.PEM}})}, []string{"does not accept this server's credentials"}},
		{[]string{"--enable-admission-plugins=MutatingAdmissionPolicy"}, []string{"does not serve the v1 API of MutatingAdmissionPolicy"}},
		{[]string{"--tls-cert-file=" + certificate + ".crt", "--tls-private-key-file=" + certificate + ".key"}, []string{"give a valid one for strata.strata-system.svc"}},
	} {
		server, err := shared.install.Launch(test.args...)
		check(t, err)
		eventually(t, func(context.Context) error {
			select {
			case <-server.Exited():
				return nil
			default:
				return fmt.Errorf("with %q it still runs:\n%s", test.args, server.Log())
			}
		})
		check(t, failsWith(server.Stop(), "exit status 1"))
		lines := strings.Split(strings.TrimSpace(server.Log()), "\n")
		wantText(t, lines[len(lines)-1], test.want...)
		if strings.Contains(server.Log(), "tokenreviews") {
			t.Errorf("it names a permission that it has:\n%s", server.Log())
		}
	}
}

func TestARememberedAllowOpensNothingElse(t *testing.T) {
	namespace, k := inSharedCluster(t)
	k.run("create", "role", "one", "--verb=get", "--resource=workerpools."+group, "--resource-name=allowed")
	k.run("create", "rolebinding", "one", "--role=one", "--user=one")
	throughHost, err := shared.User("one")
	check(t, err)
	expect := func(config *rest.Config, name string, header http.Header, want int) func(context.Context) error {
		return func(context.Context) error {
			if got := statusCode(t, config, http.MethodGet, poolsPath("v1", namespace)+"/"+name, header); got != want {
				return fmt.Errorf("at %s, a get of %s gives %d and not %d", config.Host, name, got, want)
			}
			return nil
		}
	}
	eventually(t, expect(throughHost, "allowed", nil, http.StatusNotFound))
	check(t, expect(throughHost, "other", nil, http.StatusForbidden)(t.Context()))
	for _, server := range shared.servers {
		direct := shared.direct(t, server, throughHost)
		check(t, expect(direct, "allowed", nil, http.StatusNotFound)(t.Context()))
		check(t, expect(direct, "other", http.Header{"X-Remote-User": {"one"}}, http.StatusForbidden)(t.Context()))
	}
	k.run("delete", "rolebinding", "one")
	eventually(t, expect(throughHost, "allowed", nil, http.StatusForbidden))
}
