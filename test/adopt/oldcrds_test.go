//go:build e2e

package adopt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/strata/strata/test/cluster"
)

// checkOldCRDsAreHarmless applies them again, as Helm and GitOps tools do.
func (f *fixture) checkOldCRDsAreHarmless() {
	f.apply(f.crds)
	f.apply(f.crds, "--server-side", "--field-manager=gitops")
	if !f.servedByStrata() {
		f.Fatal("applying the CRDs took the group back")
	}
	// At a version that no APIService covers, a CRD would show its old copies.
	_, err := f.Kubectl().WithStdin(strings.Replace(f.crds, "name: v1alpha1", "name: v1alpha1\n    served: true\n    storage: false\n"+
		"    schema: {openAPIV3Schema: {type: object}}\n  - name: v2", 1)).Run(f.Context(), "apply", "--filename=-")
	f.wantText(fmt.Sprint(err), "would serve stale objects")
	f.wantOpenAPI(f.Kubectl(), "/apis/"+group+"/v1/widgets")
}

// wantOpenAPI checks that the cluster's documents are whole, and that version 2 has a path.
func (f *fixture) wantOpenAPI(k cluster.Kubectl, path string) {
	f.Helper()
	f.eventually(func(ctx context.Context) error {
		v2, err := k.Run(ctx, "get", "--raw=/openapi/v2")
		if err != nil {
			return err
		}
		if !strings.Contains(v2, `"/api/v1/pods"`) || !strings.Contains(v2, `"`+path+`"`) {
			return fmt.Errorf("/openapi/v2 lacks pods or %s", path)
		}
		explained, err := k.Run(ctx, "explain", "widgets.spec.replicas")
		if err == nil && !strings.Contains(explained, "How many to make.") {
			err = fmt.Errorf("kubectl explain says %s", explained)
		}
		return err
	})
}

// removeOldCRDs removes those of an adopted group, and then applies them again.
func (c *clients) removeOldCRDs() {
	c.webhook.off.Store(true)
	const dependents = "ancient counter ending lingering shared"
	before := c.snapshot()
	retire := c.storageLine("retire", "widgets", "v1alpha1", "--dry-run", "--quiet-for=0", "--kubeconfig="+c.Kubeconfig)
	c.refused(retire, "widgets."+group+" would serve its old objects at v1alpha1")

	for _, name := range []string{"widgets." + group, "bins." + group} {
		c.removeCRD(name)
	}
	c.wantObjects(before)
	c.wantOpenAPI(c.Kubectl(), "/api/v1/pods")

	c.apply(c.crds)
	c.kubectl("wait", "--for=condition=Established", "--timeout=3m", "crd", "--all")
	c.wantObjects(before)
	c.wantOpenAPI(c.Kubectl(), "/api/v1/pods")
	c.wantCaughtUp()
	c.wantDependents(dependents)
}

// removeCRD runs the commands of docs/adopt.md.
func (f *fixture) removeCRD(name string) {
	runbook, err := os.ReadFile(filepath.Join(cluster.Root(), "docs", "adopt.md"))
	f.check(err)
	_, section, _ := strings.Cut(string(runbook), "### Remove them for good")
	commands := strings.Split(section, "```")[1]
	kubectl, err := cluster.Tool("kubectl")
	f.check(err)
	script := strings.NewReplacer("sh\n", "set -e\n", "kubectl", kubectl+" --kubeconfig="+f.Kubeconfig, "widgets.example.com", name).Replace(commands)
	_, err = cluster.Run(f.Context(), script, "sh")
	f.check(err)
	f.kubectl("wait", "--for=delete", "--timeout=3m", "crd/"+name)
}
