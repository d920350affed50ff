//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/test/cluster"
)

// chart is a chart that has one pool.
type chart struct{ version, spec string }

var (
	oldChart = chart{"v1alpha1", `{size: 2, image: "worker:1", minSize: 1, maxSize: 4}`}
	// movedChart means the same as oldChart.
	movedChart = chart{"v1", `{replicas: 2, strategy: Recreate, template: {containers: [{name: worker, image: "worker:1"}]}, autoscaling: {minReplicas: 1, maxReplicas: 4}}`}
	// newChart adds a container, which v1alpha1 cannot show, and drops autoscaling.
	newChart = chart{"v1", `{replicas: 2, strategy: Recreate, template: {containers: [{name: worker, image: "worker:2"}, {name: logs, image: "logs:1"}]}}`}
)

const (
	imagesAndAutoscaling = "images={.spec.template.containers[*].image} maxReplicas={.spec.autoscaling.maxReplicas}"

	asOldChart = "images=worker:1 maxReplicas=4"
	asNewChart = "images=worker:2 logs:1 maxReplicas="
)

// release is a Helm release named "pool", of one pool.
type release struct {
	kubectl
	program string
	kind    schema.GroupKind
}

// newRelease makes the test parallel.
func newRelease(t *testing.T, helm string, kind schema.GroupKind) release {
	_, k := inSharedCluster(t)
	program, err := cluster.Tool(helm)
	check(t, err)
	return release{k, program, kind}
}

func (r release) helm(args ...string) {
	r.t.Helper()
	home := r.t.TempDir()
	cmd := exec.CommandContext(r.t.Context(), r.program, append(args, "--kubeconfig="+r.Kubeconfig, "--namespace="+r.namespace)...)
	cmd.Env = []string{"HOME=" + home}
	_, _, err := cluster.RunCommand(cmd)
	check(r.t, err)
}

func (r release) deploy(verb string, c chart) {
	r.t.Helper()
	dir := r.t.TempDir()
	check(r.t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	check(r.t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("apiVersion: v2\nname: pool\nversion: 1.0.0\n"), 0o600))
	check(r.t, os.WriteFile(filepath.Join(dir, "templates", "pool.yaml"),
		fmt.Appendf(nil, "apiVersion: %s/%s\nkind: %s\nmetadata:\n  name: {{ .Release.Name }}\nspec: %s\n", r.kind.Group, c.version, r.kind.Kind, c.spec), 0o600))
	r.helm(verb, "pool", dir)
}

func (r release) pool(path string) string {
	r.t.Helper()
	return r.field(r.kind.Kind+".v1."+r.kind.Group, "pool", path)
}

func (r release) wantPool(when, want string) {
	r.t.Helper()
	wantEqual(r.t, "the pool after "+when, r.pool(imagesAndAutoscaling), want)
}

// changeAcrossVersions moves the pool to v1 and changes it in one upgrade, and rolls that back.
func (r release) changeAcrossVersions(upgraded, rolledBack string) {
	r.t.Helper()
	r.deploy("install", oldChart)
	r.wantPool("the installation", asOldChart)
	r.deploy("upgrade", newChart)
	r.wantPool("the upgrade", upgraded)
	r.helm("rollback", "pool")
	r.wantPool("the rollback", rolledBack)
}

func (r release) uninstall() {
	r.t.Helper()
	r.helm("uninstall", "pool")
	wantEqual(r.t, "what is left", r.run("get", r.kind.String(), "--output=name"), "")
}

// wantRetireToSay looks for the release among what is in the way of retiring v1alpha1, and among the notes.
func (r release) wantRetireToSay(text string) {
	r.t.Helper()
	// Other tests use the cluster, so the exit code says nothing of this release.
	out, err := shared.storage(r.t.Context(), "", "retire", "workerpools", "v1alpha1", "--dry-run", "--quiet-for=0", "-o=json", "--kubeconfig="+r.Kubeconfig)
	for line := range strings.Lines(out) {
		if strings.Contains(line, "the Helm release "+r.namespace+"/pool") {
			wantText(r.t, line, text)
			return
		}
	}
	r.t.Errorf("retire does not name the release (%v):\n%s", err, out)
}

func TestHelm(t *testing.T) {
	// The CRD comes up before the parallel tests go on, as it changes discovery.
	pool, crd := schema.GroupKind{Group: group, Kind: "WorkerPool"}, addPoolCRD(t)
	t.Parallel()

	t.Run("4", func(t *testing.T) {
		r := newRelease(t, "helm4", pool)
		r.changeAcrossVersions(asNewChart, asOldChart)
		r.wantRetireToSay(`"what": "the Helm release ` + r.namespace + "/pool has a WorkerPool at v1alpha1 in revision 3")
		r.uninstall()
	})

	// Helm 3 sends the difference between two manifests as a merge patch at the later one's version. So it
	// removes fields by names that this version lacks, and no server can tell what it meant.
	for name, kind := range map[string]schema.GroupKind{"3": pool, "3 with a CRD": crd} {
		t.Run(name, func(t *testing.T) {
			r := newRelease(t, "helm3", kind)
			r.changeAcrossVersions("images=worker:2 logs:1 maxReplicas=4", "images=worker:1 logs:1 maxReplicas=4")
			r.uninstall()
		})
	}

	t.Run("3 in two steps", func(t *testing.T) {
		r := newRelease(t, "helm3", pool)
		r.deploy("install", oldChart)
		r.deploy("upgrade", movedChart)
		wantEqual(t, "the generation after the move", r.pool("{.metadata.generation}"), "1")
		r.deploy("upgrade", newChart)
		r.wantPool("the upgrade", asNewChart)
		r.wantRetireToSay("in revision 1: once that version has left, it cannot be rolled back so far")
		r.helm("rollback", "pool", "2")
		r.wantPool("the rollback of the change", asOldChart)
		r.helm("rollback", "pool", "1")
		r.wantPool("the rollback of the move", asOldChart)
		r.uninstall()
	})
}
