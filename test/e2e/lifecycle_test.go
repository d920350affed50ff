//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/test/cluster"
)

// TestLifeOfAnInstallation takes one installation from its start to its
// removal. Each step leaves it as the next one needs it.
func TestLifeOfAnInstallation(t *testing.T) {
	c := privateCluster(t)
	var err error
	c.install, err = c.Install(t.Context(), cluster.InstallOptions{Binary: strata, Replicated: true})
	check(t, err)
	check(t, c.startTogether(t.Context()))
	check(t, c.StartControllerManager())
	kubectl{t, c.Kubectl(), ""}.run("apply", "--filename="+poolVersions[0].example())

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"the serving certificate is replaced", c.replaceServingCertificate},
		{"the front proxy's CA is replaced", c.replaceFrontProxyCA},
		{"a damaged APIService is mended", c.damageAPIServices},
		{"another's APIService is left alone", c.giveAwayAPIService},
		{"a version is rolled out of service", c.rollOutOldestVersion},
		{"a version is rolled back in", c.rollInOldestVersion},
		{"a given certificate is reloaded", c.useGivenCertificate},
		{"the host goes away", c.interruptHost},
		{"a policy has parameters", c.usePolicyParameters},
		{"an APIService was made by hand", c.leaveStaleAPIService},
		{"it is uninstalled", c.uninstall},
	} {
		if !t.Run(step.name, step.run) {
			t.Fatalf("the servers' logs:\n%s", c.serverLogs())
		}
	}
}

// load writes through the host until the test ends.
type load struct {
	t *testing.T
	// streak counts the writes since the last one that failed.
	streak atomic.Int64
}

func (c *testCluster) startLoad(t *testing.T) *load {
	l, pools := &load{t: t}, poolClient(c.Config, metav1.NamespaceDefault)
	var writers wait.Group
	t.Cleanup(writers.Wait)
	writers.StartWithContext(t.Context(), func(ctx context.Context) {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"time": %q}}}`, time.Now())
			if _, err := pools.Patch(ctx, "render", types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				l.streak.Store(0)
			} else {
				l.streak.Add(1)
			}
		}, 50*time.Millisecond)
	})
	l.awaitSteady()
	return l
}

// awaitSteady waits for a run of new writes that all succeed.
func (l *load) awaitSteady() {
	l.t.Helper()
	l.streak.Store(0)
	eventually(l.t, func(context.Context) error {
		if l.streak.Load() < 10 {
			return errors.New("writes through the host keep failing")
		}
		return nil
	})
}

// awaitTrust waits until every APIService has the CA, and every replica a certificate from it.
func (c *testCluster) awaitTrust(t *testing.T, ca []byte) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		services, err := c.install.APIServices(ctx)
		if err != nil {
			return err
		}
		if len(services) != len(poolVersions) {
			return fmt.Errorf("there are %d APIServices", len(services))
		}
		for _, service := range services {
			if !bytes.Equal(service.Spec.CABundle, ca) || service.Spec.InsecureSkipTLSVerify {
				return fmt.Errorf("%s does not verify by the CA", service.Name)
			}
		}
		config, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca, ServerName: serviceName}})
		if err != nil {
			return err
		}
		for _, server := range c.servers {
			conn, err := tls.Dial("tcp", server.Address, config)
			if err != nil {
				return err
			}
			_ = conn.Close()
		}
		return nil
	})
}

const serviceName = "strata.strata-system.svc"

// newSharedCA waits until the Secret holds a CA other than old.
func (c *testCluster) newSharedCA(t *testing.T, old []byte) (ca []byte) {
	eventually(t, func(ctx context.Context) error {
		config, err := c.servers[0].DirectConfig(ctx)
		if err != nil {
			return err
		}
		if ca = config.CAData; len(ca) == 0 || bytes.Equal(ca, old) {
			return errors.New("the Secret has no new CA")
		}
		return nil
	})
	return ca
}

func (c *testCluster) replaceServingCertificate(t *testing.T) {
	load, old := c.startLoad(t), c.newSharedCA(t, nil)
	check(t, c.Client.CoreV1().Secrets("strata-system").Delete(t.Context(), "strata-serving-cert", metav1.DeleteOptions{}))
	c.awaitTrust(t, c.newSharedCA(t, old))
	load.awaitSteady()
}

func (c *testCluster) replaceFrontProxyCA(t *testing.T) {
	load, old := c.startLoad(t), frontProxyCredentials(t, c)
	ca, err := cluster.NewAuthority("second-front-proxy-ca")
	check(t, err)
	check(t, ca.IssueFiles(c.FrontProxy, cluster.FrontProxyName))
	await := func(credentials *rest.Config, want int, meanwhile func()) {
		for _, server := range c.servers {
			eventually(t, func(context.Context) error {
				meanwhile()
				if got := statusCode(t, c.direct(t, server, credentials), http.MethodGet, poolsPath("v1", "default"), claimToBeAdmin()); got != want {
					return fmt.Errorf("got %d, want %d", got, want)
				}
				return nil
			})
		}
	}
	await(frontProxyCredentials(t, c), http.StatusOK, func() {})
	misnamed, err := ca.Issue("not-the-front-proxy")
	check(t, err)
	await(withCertificate(misnamed), http.StatusUnauthorized, func() {})
	// The host publishes both CAs until an administrator removes the old one.
	await(old, http.StatusUnauthorized, func() {
		patch := fmt.Appendf(nil, `{"data": {"requestheader-client-ca-file": %q}}`, ca.PEM)
		_, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Patch(t.Context(), "extension-apiserver-authentication", types.MergePatchType, patch, metav1.PatchOptions{})
		check(t, err)
	})
	load.awaitSteady()
}

func (c *testCluster) damageAPIServices(t *testing.T) {
	k := kubectl{t, c.Kubectl(), ""}
	k.run("patch", "apiservice", "v1."+group, "--type=merge", `--patch={"spec": {"caBundle": null, "insecureSkipTLSVerify": true}}`)
	k.run("delete", "apiservice", "v1beta1."+group, "--wait=false")
	c.awaitTrust(t, c.newSharedCA(t, nil))
	c.checkNothingForbidden(t)
}

func (c *testCluster) giveAwayAPIService(t *testing.T) {
	k := kubectl{t, c.Kubectl(), ""}
	const name = "v1beta1." + group
	for _, other := range []struct{ spec, logged, service string }{
		{`{"service": {"name": "other"}}`, "leads to another Service, strata-system/other", "other"},
		// A CRD's APIService has no Service.
		{`{"service": null, "caBundle": null}`, "the cluster serves " + group + "/v1beta1 itself, probably from a CustomResourceDefinition. Deleting that would delete all its objects", ""},
	} {
		k.run("patch", "apiservice", name, "--type=merge", `--patch={"spec": `+other.spec+`}`)
		eventually(t, func(context.Context) error {
			if !strings.Contains(c.serverLogs(), other.logged) {
				return fmt.Errorf("the log lacks %q", other.logged)
			}
			return nil
		})
		wantEqual(t, "its Service", k.field("apiservice", name, "{.spec.service.name}"), other.service)
		k.run("delete", "apiservice", name, "--wait=false")
		c.awaitTrust(t, c.newSharedCA(t, nil))
	}
}

func (c *testCluster) registeredVersions(ctx context.Context) (string, error) {
	services, err := c.install.APIServices(ctx)
	var versions []string
	for _, service := range services {
		versions = append(versions, service.Spec.Version)
	}
	slices.Sort(versions)
	return strings.Join(versions, " "), err
}

func (c *testCluster) awaitVersions(t *testing.T, want string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		got, err := c.registeredVersions(ctx)
		if err == nil && got != want {
			err = fmt.Errorf("the registered versions are %q, want %q", got, want)
		}
		return err
	})
}

// roll replaces the oldest replica as a Deployment does: the new one first.
// It returns the versions that were registered when the new one became ready.
func (c *testCluster) roll(t *testing.T, args ...string) string {
	t.Helper()
	server, err := c.install.Start(t.Context(), args...)
	check(t, err)
	versions, err := c.registeredVersions(t.Context())
	check(t, err)
	c.checkNothingForbidden(t)
	check(t, c.servers[0].Stop())
	c.servers = append(c.servers[1:], server)
	return versions
}

func (c *testCluster) rollOutOldestVersion(t *testing.T) {
	load := c.startLoad(t)
	for range c.servers {
		wantEqual(t, "what is registered", c.roll(t, "--runtime-config="+group+"/v1alpha1=false"), "v1 v1beta1")
		load.awaitSteady()
	}
	c.checkNamespacesDelete(t)
}

func (c *testCluster) rollInOldestVersion(t *testing.T) {
	load := c.startLoad(t)
	wantEqual(t, "what is registered while one replica lacks v1alpha1", c.roll(t), "v1 v1beta1")
	// The other one is killed, so its record has to expire.
	c.servers[0].Kill()
	c.servers = c.servers[1:]
	load.awaitSteady()
	c.awaitVersions(t, "v1 v1alpha1 v1beta1")
}

func (c *testCluster) useGivenCertificate(t *testing.T) {
	check(t, c.servers[0].Stop())
	versions, err := c.registeredVersions(t.Context())
	check(t, err)
	wantEqual(t, "what is registered with no server running", versions, "v1 v1alpha1 v1beta1")

	base := filepath.Join(c.Dir, "given")
	issue := func() []byte {
		ca, err := cluster.NewAuthority("given-ca")
		check(t, err)
		check(t, ca.IssueFiles(base, serviceName))
		return ca.PEM
	}
	ca := issue()
	c.servers[0], err = c.install.Start(t.Context(), "--tls-cert-file="+base+".crt", "--tls-private-key-file="+base+".key", "--service-ca-file="+base+"-ca.crt")
	check(t, err)
	c.awaitTrust(t, ca)
	load := c.startLoad(t)
	c.awaitTrust(t, issue())
	load.awaitSteady()

	check(t, c.servers[0].Stop())
	c.servers[0], err = c.install.Start(t.Context())
	check(t, err)
}

func (c *testCluster) interruptHost(t *testing.T) {
	k := kubectl{t, c.Kubectl(), metav1.NamespaceDefault}
	k.run("create", "rolebinding", "reader", "--clusterrole=strata-view", "--user=reader")
	reader, err := c.User("reader")
	check(t, err)
	direct := c.direct(t, c.servers[0], reader)
	c.checkNothingForbidden(t)

	c.APIServer.Kill()
	// The server has no answer about this user in its cache, and cannot get one.
	wantEqual(t, "the answer while the host is away", statusCode(t, direct, http.MethodGet, poolsPath("v1", "default"), nil), http.StatusInternalServerError)
	wantEqual(t, "liveness while the host is away", statusCode(t, direct, http.MethodGet, "/livez", nil), http.StatusOK)

	check(t, c.StartAPIServer(t.Context()))
	c.startLoad(t)
	eventually(t, func(ctx context.Context) error {
		_, err := poolClient(reader, metav1.NamespaceDefault).Get(ctx, "render", metav1.GetOptions{})
		return err
	})
}

// usePolicyParameters also shows that the server hears of new rules after the host's absence.
func (c *testCluster) usePolicyParameters(t *testing.T) {
	namespace := c.newNamespace(t)
	k := kubectl{t, c.Kubectl(), namespace}
	k.run("create", "configmap", "limits", "--from-literal=banned=bad")
	k.apply(policy("names", namespace, matchPools+configMapParams+`validations: [{expression: "object.metadata.name != params.data.banned", message: banned name}]`, configMapRef))
	create := func(ctx context.Context, name string) error {
		_, err := poolClient(c.Config, namespace).Create(ctx, newPool(name), dryRun)
		return err
	}
	eventually(t, func(ctx context.Context) error { return failsWith(create(ctx, "good"), "--resource=configmaps") })
	check(t, c.servers[0].Stop())
	var err error
	c.servers[0], err = c.install.Start(t.Context())
	check(t, err)
	wantEqual(t, "readiness while parameters cannot be read", statusCode(t, c.direct(t, c.servers[0], c.Config), http.MethodGet, "/readyz", nil), http.StatusOK)

	k.run("create", "clusterrole", "strata-params", "--verb=get,list,watch", "--resource=configmaps")
	k.run("create", "clusterrolebinding", "strata-params", "--clusterrole=strata-params", "--serviceaccount=strata-system:strata")
	eventually(t, func(ctx context.Context) error { return create(ctx, "good") })
	check(t, failsWith(create(t.Context(), "bad"), "banned name"))
}

// leaveStaleAPIService plants one that no server has registered. The shipped roles may not delete that.
func (c *testCluster) leaveStaleAPIService(t *testing.T) {
	k := kubectl{t, c.Kubectl(), ""}
	k.apply(fmt.Sprintf(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v0.%[1]s}
spec: {group: %[1]s, version: v0, groupPriorityMinimum: 1000, versionPriority: 100, service: {namespace: strata-system, name: strata, port: %[2]d}}`, group, c.install.Port))
	eventually(t, func(context.Context) error {
		if !strings.Contains(c.serverLogs(), "kubectl delete apiservice v0."+group) {
			return errors.New("the log does not say how to remove it")
		}
		return nil
	})
	k.run("delete", "apiservice", "v0."+group)
}

// uninstall deletes the manifests while a server still runs, as pods do for a while.
func (c *testCluster) uninstall(t *testing.T) {
	kubectl{t, c.Kubectl(), ""}.withStdin(c.install.Manifests).run("delete", "--filename=-", "--timeout=3m")
	c.awaitVersions(t, "")
	for _, server := range c.servers {
		check(t, server.Stop())
	}
	c.checkNamespacesDelete(t)
	wantEqual(t, "what is left", kubectl{t, c.Kubectl(), ""}.run("get", "apiservices,clusterroles,clusterrolebindings,rolebindings", "--all-namespaces",
		"--selector=app.kubernetes.io/name=strata", "--output=name"), "")
}

func (c *testCluster) checkNamespacesDelete(t *testing.T) {
	kubectl{t, c.Kubectl(), ""}.run("delete", "namespace", c.newNamespace(t), "--timeout=3m")
}
