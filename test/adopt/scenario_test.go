//go:build e2e

package adopt

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnItsOwnEtcd(t *testing.T) {
	t.Parallel()
	c := startScenario(t, arrangement{ownEtcd: true, oldCluster: true})
	c.checkDryRuns()
	c.thereAndBack()
	c.twoRunsAtOnce("--undo=false")
	c.removeOldCRDs()
}

func TestOnTheHostsEtcdWithTwoAPIServers(t *testing.T) {
	t.Parallel()
	startScenario(t, arrangement{twoAPIServers: true}).thereAndBack()
}

// startScenario returns a cluster with objects and clients, and without Strata.
func startScenario(t *testing.T, a arrangement) *clients {
	f := newFixture(t, a)
	f.seed()
	c := f.startClients()
	c.startWatchers()
	return c
}

func (c *clients) thereAndBack() {
	f := c.fixture
	before, definitions := f.snapshot(), f.definitions()
	f.startServers()
	if f.servedByStrata() {
		f.Fatal("the servers took the group by themselves")
	}
	f.wantText(f.adopt("--dry-run"), "widgets."+group+": 7 objects", "bins."+group+": 1 object", "without --dry-run")

	c.takePause()
	f.wantText(f.adopt(), "You can switch its conversion webhook off")
	f.webhook.off.Store(true)
	if _, refusals := c.takePause(); refusals == 0 || !f.servedByStrata() {
		f.Fatalf("after %d refused writes, the group is not Strata's", refusals)
	}
	f.wantObjects(before)
	c.wantCaughtUp()
	f.wantDependents(allDependents)
	f.wantDefinitions(hidden(definitions))
	f.checkOldCRDsAreHarmless()
	f.wantObjects(before)

	// Changes that the undo must bring back. The deletion also shows that the garbage collector works.
	f.apply(widget("v1alpha1", "name: shared", "size: 4"), "--server-side", "--field-manager=sizer")
	f.apply(widget("v1", "name: shared, finalizers: [example.com/keep]", "colour: blue"), "--server-side", "--field-manager=painter")
	f.kubectl("patch", "bin", "spare", "--type=merge", `--patch={"spec": {"slots": 5}}`)
	c.mayGo = []string{"doomed", "newcomer"}
	f.kubectl("delete", "widget", "doomed", "lingering", "--wait=false")
	f.kubectl("patch", "widget", "doomed", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	f.apply(widget("v1", "name: newcomer", "replicas: 2"))
	f.wantDependents("ancient counter ending lingering shared")
	changed := f.snapshot()

	f.webhook.off.Store(false)
	f.refused(f.commandLine("--undo"), "default/newcomer was created since", "--force")
	f.wantText(f.adopt("--undo", "--force"), "default/newcomer", "serves "+group+" from its CRDs")
	if f.servedByStrata() {
		f.Fatal("the group is still Strata's")
	}
	after := f.snapshot()
	for _, version := range []string{"v1", "v1alpha1"} {
		// Only the cluster can set these.
		changed.allow(after, version+"/newcomer", "uid", "creationTimestamp")
		changed.allow(after, version+"/lingering", "deletionTimestamp")
	}
	f.wantObjects(changed)
	c.wantCaughtUp()
	f.wantDependents("ancient counter ending lingering shared")
	f.wantDefinitions(definitions)
	if left := f.kubectl("get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--output=name"); strings.Contains(left, "strata-adopt."+group) {
		f.Errorf("the undo left %s", left)
	}
	if keys := f.etcdctl("get", "--prefix", "--keys-only", f.install.EtcdPrefix+"/"+group); keys != "" {
		f.Errorf("the undo left %s", keys)
	}
}

// allow takes some of an object's metadata from a later snapshot, in which it must be set too.
func (o objects) allow(later objects, key string, fields ...string) {
	for _, field := range fields {
		if value, set, _ := unstructured.NestedString(later[key], "metadata", field); set {
			o[key]["metadata"].(map[string]any)[field] = value
		}
	}
}

func (f *fixture) definitions() string {
	return f.kubectl("get", "crds", "--output=jsonpath={.items[*].spec}")
}

// hidden returns definitions as they are while the group is adopted.
func hidden(definitions string) string {
	return strings.ReplaceAll(definitions, `"served":true`, `"served":false`)
}

func (f *fixture) wantDefinitions(want string) {
	f.Helper()
	if got := f.definitions(); got != want {
		f.Errorf("the CRDs have changed from\n%s\nto\n%s", want, got)
	}
}

// editedAPI returns --api for the files with some text replaced.
func (f *fixture) editedAPI(oldNew ...string) string {
	dir := f.TempDir()
	for _, name := range []string{"crds.yaml", "conversion.yaml"} {
		text, err := os.ReadFile(filepath.Join("testdata/api", name))
		f.check(err)
		f.check(os.WriteFile(filepath.Join(dir, name), []byte(strings.NewReplacer(oldNew...).Replace(string(text))), 0o600))
	}
	return "--api=" + dir
}

// checkDryRuns needs nothing but the files and the cluster.
func (f *fixture) checkDryRuns() {
	dryRun := func(args ...string) []string {
		return append([]string{"adopt", group, "--dry-run", "--kubeconfig=" + f.Kubeconfig}, args...)
	}
	if out, code := f.run(dryRun(f.editedAPI("How many to make.", "Reworded."))...); code != 0 {
		f.Fatalf("the right files fail:\n%s", out)
	}

	noRule := f.editedAPI("    rules:\n    - {from: .spec.size, to: .spec.replicas}\n", "")
	f.refused(dryRun(noRule), ".spec.size at v1alpha1 differs in 7 objects, such as default/ancient: the cluster shows 9, and the files give nothing", "--accept-differences")
	out, code := f.run(dryRun(noRule, "--accept-differences", "--output=json")...)
	var report struct {
		Resources []struct {
			Resource    string
			Objects     int
			Differences []struct{ Object, Version, Path string }
		}
		Problems []string
	}
	f.check(json.Unmarshal([]byte(out), &report))
	if code != 0 || report.Problems == nil {
		f.Errorf("exit code %d with:\n%s", code, out)
	}
	f.wantText(fmt.Sprint(report), "{bins."+group+" 1 []}", "{widgets."+group+" 7 [{default/ancient v1alpha1 .spec.size} ")

	f.refused(dryRun(f.editedAPI("bins", "boxes", "colour: {type: string}", "colour: {type: string, maxLength: 9}")),
		"the CRD bins."+group+", which the files lack", "the schema of widgets."+group+" at v1 differs", "colour.maxLength")
}
