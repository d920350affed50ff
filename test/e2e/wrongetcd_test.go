//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/test/cluster"
)

// storage runs a storage command on the installation's etcd.
func (c *testCluster) storage(ctx context.Context, stdin string, args ...string) (string, error) {
	return cluster.Run(ctx, stdin, strata, append([]string{"storage", "--etcd-servers=" + c.install.EtcdURL, "--etcd-prefix=" + c.install.EtcdPrefix}, args...)...)
}

func ownedBy(version string, pool *workloadsv1.WorkerPool) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: group + "/" + version, Kind: "WorkerPool", Name: pool.Name, UID: pool.UID}}
}

// TestLosingTheVolume follows one installation, with a real garbage collector.
func TestLosingTheVolume(t *testing.T) {
	c, ctx := privateCluster(t), t.Context()
	etcd, err := cluster.StartEtcd(ctx, t.TempDir())
	check(t, err)
	t.Cleanup(etcd.Kill)
	c.install, err = c.Install(ctx, cluster.InstallOptions{Binary: strata, EtcdURL: etcd.URL})
	check(t, err)
	server, err := c.install.Start(ctx)
	check(t, err)
	check(t, c.StartControllerManager())
	k, pools, configMaps := kubectl{t, c.Kubectl(), "default"}, poolClient(c.Config, "default"), c.Client.CoreV1().ConfigMaps("default")
	storage := func(stdin string, args ...string) string {
		t.Helper()
		out, err := c.storage(ctx, stdin, args...)
		check(t, err)
		return out
	}
	addDependent := func(owner *workloadsv1.WorkerPool) {
		t.Helper()
		_, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: owner.Name, OwnerReferences: ownedBy("v1", owner)}}, metav1.CreateOptions{})
		check(t, err)
	}
	addPool := func(name string, owners []metav1.OwnerReference) *workloadsv1.WorkerPool {
		t.Helper()
		pool := newPool(name)
		pool.OwnerReferences = owners
		pool, err := pools.Create(ctx, pool, metav1.CreateOptions{})
		check(t, err)
		addDependent(pool)
		return pool
	}
	awaitCollected := func(name string) {
		t.Helper()
		eventually(t, func(ctx context.Context) error { return isGone(configMaps.Get(ctx, name, metav1.GetOptions{})) })
	}
	state := func() string {
		return k.run("get", "workerpools", `--output=jsonpath={range .items[*]}{.metadata.uid} {.metadata.ownerReferences} {.metadata.creationTimestamp} {.spec}{"\n"}{end}`)
	}
	addPool("child", ownedBy("v1", addPool("parent", nil)))
	addPool("spare", nil)
	want, backup := state(), storage("", "snapshot", "-")

	// Pools that the collector has seen go come back too, and stay.
	k.run("delete", "workerpool", "parent")
	awaitCollected("child")
	awaitCollected("parent")
	wantText(t, storage(backup, "recover", "--from=-"), "created 2")
	k.run("delete", "workerpool", "spare")
	awaitCollected("spare")
	wantText(t, storage(backup, "recover", "--from=-"), "created 1")
	wantEqual(t, "what is recovered", state(), want)
	for _, name := range []string{"parent", "child", "spare"} {
		pool, err := pools.Get(ctx, name, metav1.GetOptions{})
		check(t, err)
		addDependent(pool)
	}

	// The volume goes while the server runs, with a request and a watch under way.
	events, err := pools.Watch(ctx, metav1.ListOptions{})
	check(t, err)
	etcd.Kill()
	underWay := make(chan error, 1)
	go func() {
		_, err := pools.Get(ctx, "parent", metav1.GetOptions{})
		underWay <- err
	}()
	program, err := cluster.Tool("etcd")
	check(t, err)
	_, err = c.StartProcess("empty-etcd", program, "--data-dir="+filepath.Join(c.Dir, "empty"),
		"--listen-client-urls="+etcd.URL, "--advertise-client-urls="+etcd.URL, "--listen-peer-urls=http://127.0.0.1:0")
	check(t, err)
	if err := <-underWay; !apierrors.IsServiceUnavailable(err) {
		t.Errorf("the request that was under way got %v", err)
	}
	for range events.ResultChan() {
	}
	checkRefuses(t, server)
	asked := deniedGets(t, server)
	// The collector asks for this owner, and must get no answer to act on.
	addDependent(&workloadsv1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Name: "never-there", UID: "0"}})
	eventually(t, func(context.Context) error {
		if deniedGets(t, server) < asked+2 {
			return errors.New("the garbage collector has not asked yet")
		}
		return nil
	})
	wantText(t, storage("", "status"), "The servers refuse this store")
	storage(backup, "recover", "workerpools", "parent", "--from=-")
	checkRefuses(t, server)
	k.run("get", "configmaps", "parent", "child", "spare", "never-there")

	wantText(t, storage(backup, "recover", "--from=-"), "created 2")
	check(t, server.WaitReady(ctx))
	wantEqual(t, "what is recovered", state(), want)
	k.run("delete", "workerpool", "spare")
	awaitCollected("spare")
	k.run("get", "configmaps", "parent", "child")

	// A mistyped prefix is refused from the start, until it is accepted.
	right := c.install.EtcdPrefix
	restartOn := func(prefix string) {
		t.Helper()
		check(t, server.Stop())
		c.install.EtcdPrefix = prefix
		server, err = c.install.Launch()
		check(t, err)
		checkRefuses(t, server)
	}
	restartOn("/typo")
	k.run("get", "configmaps", "parent", "child")
	storage("", "accept")
	check(t, server.WaitReady(ctx))
	wantEqual(t, "what the accepted store holds", state(), "")
	restartOn(right)
}

// straight returns a configuration that passes the host by, which answers for a server that it cannot reach.
func straight(t *testing.T, server *cluster.Server) *rest.Config {
	config, err := server.DirectConfig(t.Context())
	check(t, err)
	return config
}

func fetch(t *testing.T, server *cluster.Server, path string) (code int, body string) {
	config := straight(t, server)
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	response, err := client.Get(config.Host + path)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(content)
}

// deniedGets counts the requests for one object that a server has answered with 503.
func deniedGets(t *testing.T, server *cluster.Server) (n int) {
	_, metrics := fetch(t, server, "/metrics")
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, `apiserver_request_total{code="503"`) && strings.Contains(line, `verb="GET"`) {
			count, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndex(line, " "):]))
			check(t, err)
			n += count
		}
	}
	return n
}

func checkRefuses(t *testing.T, server *cluster.Server) {
	t.Helper()
	eventually(t, func(context.Context) error {
		if code, body := fetch(t, server, "/readyz"); code != http.StatusInternalServerError || strings.Count(body, "[-]") != 1 || !strings.Contains(body, "[-]store-identity") {
			return fmt.Errorf("/readyz says %d: %s", code, body)
		}
		return nil
	})
	wantText(t, server.Log(), "--etcd-prefix", "strata storage recover", "strata storage accept")
	ctx, pools := t.Context(), poolClient(straight(t, server), "default")
	answers := map[string]error{"delete": pools.Delete(ctx, "child", metav1.DeleteOptions{}), "delete all": pools.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})}
	_, answers["create"] = pools.Create(ctx, newPool("new"), metav1.CreateOptions{})
	_, answers["patch"] = pools.Patch(ctx, "child", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
	_, answers["scale"] = pools.GetScale(ctx, "child", metav1.GetOptions{})
	for _, revision := range []string{"", "0", "1", "1000000"} {
		_, answers["get at "+revision] = pools.Get(ctx, "child", metav1.GetOptions{ResourceVersion: revision})
		_, answers["list at "+revision] = pools.List(ctx, metav1.ListOptions{ResourceVersion: revision})
		_, answers["watch at "+revision] = pools.Watch(ctx, metav1.ListOptions{ResourceVersion: revision})
	}
	for request, err := range answers {
		if !apierrors.IsServiceUnavailable(err) || !strings.Contains(err.Error(), "not the store that the cluster knows") {
			t.Errorf("%s: got %v", request, err)
		}
	}
}
