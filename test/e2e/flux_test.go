//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/strata/strata/test/cluster"
)

// gitOps is a manifest that Flux keeps applied.
type gitOps struct {
	kubectl
	flux, manifest string
}

func (g gitOps) wantFlux(when, action string) {
	g.t.Helper()
	out, err := cluster.Run(g.t.Context(), g.manifest, g.flux, g.Kubeconfig, g.namespace)
	check(g.t, err)
	wantEqual(g.t, "what Flux does "+when, strings.TrimSpace(out), action)
}

// checkNoDrift lets others write what the manifest leaves open, and then something that it states.
func (g gitOps) checkNoDrift(object, specPatch, statusPatch string) {
	g.t.Helper()
	g.wantFlux("at first", "created")
	g.wantFlux("next", "unchanged")
	g.run("patch", object, "--type=merge", "--field-manager=controller", "--patch="+specPatch)
	g.run("patch", object, "--type=merge", "--field-manager=controller", "--patch="+statusPatch, "--subresource=status")
	spec := func() string { return g.run("get", object, "--output=jsonpath={.spec}") }
	want := spec()
	g.wantFlux("after others have written at v1", "unchanged")
	g.run("scale", object, "--replicas=4")
	g.wantFlux("about real drift", "configured")
	wantEqual(g.t, "the corrected spec", spec(), want)
	g.wantFlux("after that", "unchanged")
}

func TestFluxSeesNoDrift(t *testing.T) {
	// The build comes before the parallel tests go on, which it would slow.
	flux := filepath.Join(t.TempDir(), "flux")
	check(t, cluster.Build(t.Context(), "test/flux", flux))
	t.Parallel()

	// These are stored in another spelling.
	respell := strings.NewReplacer("500m", `"0.5"`, "250m", `"0.25"`, "1Gi", "1024Mi")
	// Where a version hides anything, each patch sets some of that.
	patches := map[string]string{
		"v1":       `{"spec": {"template": {"labels": {"zone": "a"}}}}`,
		"v1beta1":  `{"spec": {"autoscaling": {"scaleDownStabilizationSeconds": 60}}}`,
		"v1alpha1": `{"spec": {"template": {"labels": {"zone": "a"}}, "autoscaling": {"scaleDownStabilizationSeconds": 60}}}`,
	}
	for _, v := range poolVersions {
		t.Run(v.name, func(t *testing.T) {
			_, k := inSharedCluster(t)
			gitOps{k, flux, respell.Replace(readFile(t, v.example()))}.checkNoDrift("workerpools/"+v.pool, patches[v.name], `{"status": {"replicas": 1, "updatedReplicas": 1}}`)
		})
	}

	t.Run("a manifest that moves", func(t *testing.T) {
		_, k := inSharedCluster(t)
		at := func(c chart) gitOps {
			return gitOps{k, flux, "apiVersion: " + group + "/" + c.version + "\nkind: WorkerPool\nmetadata: {name: pool}\nspec: " + c.spec}
		}
		at(oldChart).wantFlux("at first", "created")
		at(movedChart).wantFlux("about the move", "unchanged")
		for _, step := range []struct {
			chart chart
			want  string
		}{{newChart, asNewChart}, {oldChart, asOldChart}} {
			at(step.chart).wantFlux("about a change", "configured")
			at(step.chart).wantFlux("after it", "unchanged")
			wantEqual(t, "the pool", k.field("workerpools", "pool", imagesAndAutoscaling), step.want)
		}
	})

	t.Run("a kind from files", func(t *testing.T) {
		t.Parallel()
		examples := filepath.Join(cluster.Root(), "artifacts", "examples")
		_, k := startStandalone(t, t.TempDir(), "--api="+filepath.Join(examples, "crd"))
		k.namespace = "default"
		for version, name := range map[string]string{"v1": "orders", "v1alpha1": "emails"} {
			patch := map[string]string{"v1": `{"metadata": {"labels": {"a": "b"}}}`, "v1alpha1": `{"spec": {"retention": {"messages": 5}}}`}[version]
			gitOps{k, flux, readFile(t, filepath.Join(examples, "queues", version+".yaml"))}.checkNoDrift("queues/"+name, patch, `{"status": {"consumers": 1}}`)
		}
	})
}
