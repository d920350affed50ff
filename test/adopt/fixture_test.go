//go:build e2e

package adopt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/test/cluster"
)

const (
	group = "parts.example.com"
	api   = "--api=testdata/api"
)

// strata is the path of the program.
var strata string

func TestMain(m *testing.M) {
	var err error
	if strata, err = cluster.Program(context.Background(), "cmd/strata"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// arrangement is what the fixtures differ in.
type arrangement struct {
	ownEtcd, twoAPIServers, noControllers bool
	// oldCluster has resourceVersions far ahead of a new etcd's.
	oldCluster bool
}

// fixture is a cluster that serves the group from CRDs, with a real webhook.
type fixture struct {
	testing.TB
	*cluster.Host
	// apiServers has a configuration for each kube-apiserver. The command uses the first.
	apiServers []*rest.Config
	webhook    *webhook
	// crds is the text that was applied.
	crds string

	etcd    *cluster.Etcd
	install *cluster.Installation
	servers []*cluster.Server
	// etcdFlags go to the servers and to every command.
	etcdFlags []string
}

func newFixture(t testing.TB, a arrangement) *fixture {
	f := newCluster(t, a)
	f.webhook = startWebhook(t)
	text, err := os.ReadFile("testdata/api/crds.yaml")
	f.check(err)
	f.crds = strings.Replace(string(text), `{url: "https://webhook.invalid"}`, f.webhook.clientConfig("/convert"), 1)
	f.apply(f.crds)
	f.kubectl("wait", "--for=condition=Established", "--timeout=3m", "crd", "--all")
	if !a.noControllers {
		f.check(f.StartControllerManager())
	}
	return f
}

// newCluster returns a fixture that has no CRDs and no controllers yet.
func newCluster(t testing.TB, a arrangement) *fixture {
	f := &fixture{TB: t}
	dir, err := os.MkdirTemp("", "strata-adopt-")
	f.check(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("The logs are in", dir)
		} else {
			_ = os.RemoveAll(dir)
		}
	})
	if a.oldCluster {
		f.ageEtcd(filepath.Join(dir, "etcd"))
	}
	host, err := cluster.Start(t.Context(), cluster.Options{Dir: dir})
	f.check(err)
	f.Host = host
	t.Cleanup(host.Stop)
	f.apiServers, f.etcd = []*rest.Config{host.Config}, host.Etcd
	if a.twoAPIServers {
		_, second, err := host.AddAPIServer(t.Context())
		f.check(err)
		f.apiServers = append(f.apiServers, second)
	}
	if a.ownEtcd {
		f.etcd, err = cluster.StartEtcd(t.Context(), filepath.Join(host.Dir, "own-etcd"))
		f.check(err)
		t.Cleanup(f.etcd.Kill)
	}
	return f
}

// ageEtcd leaves in dir the data of an empty etcd with a long history.
func (f *fixture) ageEtcd(dir string) {
	young, err := cluster.StartEtcd(f.Context(), dir+"-young")
	f.check(err)
	defer young.Kill()
	_, err = young.Etcdctl(f.Context(), "snapshot", "save", dir+".db")
	f.check(err)
	const peer = "http://127.0.0.1:0"
	f.check(snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: dir + ".db", OutputDataDir: filepath.Join(dir, "data"), RevisionBump: 50_000_000, MarkCompacted: true,
		Name: "default", PeerURLs: []string{peer}, InitialCluster: "default=" + peer,
	}))
}

// startServers installs Strata with the rights of "manifests --adopt", and starts two replicas.
func (f *fixture) startServers() { f.startServersOf(strata) }

func (f *fixture) startServersOf(binary string) {
	var err error
	f.install, err = f.Install(f.Context(), cluster.InstallOptions{Binary: binary, EtcdURL: f.etcd.URL, Replicated: true, ManifestArgs: []string{api, "--adopt"}})
	f.check(err)
	f.launchServers(2, api)
}

func (f *fixture) launchServers(count int, args ...string) {
	first := len(f.servers)
	for range count {
		server, err := f.install.Launch(slices.Concat(args, f.etcdFlags)...)
		f.check(err)
		f.servers = append(f.servers, server)
	}
	for _, server := range f.servers[first:] {
		f.check(server.WaitReady(f.Context()))
	}
}

func (f *fixture) stopServers() {
	for _, server := range f.servers {
		f.check(server.Stop())
	}
	f.servers = nil
}

// commandLine is the command as it runs in a server's pod: as its account, and without --api.
func (f *fixture) commandLine(args ...string) []string {
	line := []string{"adopt", group, "--kubeconfig=" + f.install.Kubeconfig, "--etcd-servers=" + f.etcd.URL, "--etcd-prefix=" + f.install.EtcdPrefix}
	if len(f.apiServers) > 1 {
		// On a busy machine the other one may lag.
		line = append(line, "--settle-time=5s")
	}
	return slices.Concat(line, f.etcdFlags, args)
}

func (f *fixture) storageLine(args ...string) []string {
	return slices.Concat([]string{"storage", "--etcd-servers=" + f.etcd.URL, "--etcd-prefix=" + f.install.EtcdPrefix}, f.etcdFlags, args)
}

func (f *fixture) etcdctl(args ...string) string {
	f.Helper()
	out, err := f.etcd.Etcdctl(f.Context(), args...)
	f.check(err)
	return out
}

// journal is the start of the keys in which a move is recorded.
func (f *fixture) journal() string { return f.install.EtcdPrefix + "/_strata/" + group + "/adoption/" }

// run returns the command's standard output, with its errors if it fails, and its exit code.
func (f *fixture) run(args ...string) (string, int) {
	f.Helper()
	out, err := cluster.Run(f.Context(), "", strata, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return out + err.Error(), exit.ExitCode()
	}
	f.check(err)
	return out, 0
}

// adopt runs the command, which must succeed.
func (f *fixture) adopt(args ...string) string {
	f.Helper()
	out, err := cluster.Run(f.Context(), "", strata, f.commandLine(args...)...)
	if err != nil {
		f.Fatalf("%v\n%s\nA server's log:\n%s", err, out, f.servers[0].Log())
	}
	f.Logf("adopt %s\n%s", strings.Join(args, " "), out)
	return out
}

// succeeds runs a command line, which must exit 0.
func (f *fixture) succeeds(args []string) string {
	f.Helper()
	out, code := f.run(args...)
	if code != 0 {
		f.Fatalf("%v exits %d:\n%s", args, code, out)
	}
	f.Logf("%s\n%s", strings.Join(args, " "), out)
	return out
}

// storedObjects returns what kube-apiserver keeps in etcd for the group, under a resource or a key.
func (f *fixture) storedObjects(prefix string) string {
	f.Helper()
	out, err := f.Etcd.Etcdctl(f.Context(), "get", "--prefix", "--print-value-only", "/registry/"+group+"/"+prefix)
	f.check(err)
	return out
}

// refused runs a command line, which must exit 1 and say each of parts.
func (f *fixture) refused(args []string, parts ...string) {
	f.Helper()
	out, code := f.run(args...)
	if code != 1 {
		f.Fatalf("%v exits %d:\n%s", args, code, out)
	}
	f.wantText(out, parts...)
}

// start runs the command in the background.
func (f *fixture) start(args ...string) *cluster.Process {
	f.Helper()
	process, err := f.StartProcess("adopt", strata, f.commandLine(args...)...)
	f.check(err)
	return process
}

// servedByStrata reports where the APIServices lead, and fails if the versions disagree.
func (f *fixture) servedByStrata() bool {
	f.Helper()
	var services string
	f.eventually(func(ctx context.Context) (err error) {
		services, err = f.Kubectl().Run(ctx, "get", "apiservice", "v1."+group, "v1alpha1."+group, "--output=jsonpath={.items[*].spec.service.name}")
		return err
	})
	if services != "" && services != "strata strata" {
		f.Fatalf("the APIServices lead to %q", services)
	}
	return services != ""
}

func widgetResource(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: version, Resource: "widgets"}
}

func widgetsAt(config *rest.Config, version string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(config).Resource(widgetResource(version)).Namespace("default")
}

func (f *fixture) kubectl(args ...string) string {
	f.Helper()
	out, err := f.Kubectl().Run(f.Context(), args...)
	f.check(err)
	return out
}

func (f *fixture) apply(manifest string, args ...string) {
	f.Helper()
	_, err := f.Kubectl().WithStdin(manifest).Run(f.Context(), append([]string{"apply", "--filename=-"}, args...)...)
	f.check(err)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) eventually(condition func(context.Context) error) {
	f.Helper()
	f.check(cluster.Eventually(f.Context(), condition))
}

func (f *fixture) wantText(got string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			f.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}
