//go:build e2e

package adopt

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/test/cluster"
)

const gearsCRD = "gears." + group

var gearVersions = []string{"v1alpha1", "v1beta1", "v1"}

// gears is a cluster whose CRD has three versions, and Strata's own webhook.
type gears struct {
	*fixture
	// crd and conversion are the present files, and dir holds them.
	crd, conversion, dir string
	hookInstall          *cluster.Installation
	hook                 *cluster.Server
}

func TestACRDWithTheWebhook(t *testing.T) {
	t.Parallel()
	g := startGears(t)
	g.applyGear("v1beta1", "a", "cutter", "teeth: 12, waitMinutes: 2")
	g.applyGear("v1beta1", "a", "keeper", "compat: kept")
	g.applyGear("v1", "a", "painter", "colour: red")
	g.applyGear("v1", "b", "timer", "waitSeconds: 90")
	g.applyGear("v1alpha1", "b", "ancient", "size: 3, legacy: old")
	g.kubectl("patch", "gears.v1beta1."+group, "a", "--subresource=status", "--type=merge", `--patch={"status": {"phase": "Ready", "wear": "low"}}`)

	g.adoptAndUndo()
	g.retireTheMiddleVersion()
}

func startGears(t *testing.T) *gears {
	g := &gears{fixture: newCluster(t, arrangement{})}
	crd, err := os.ReadFile("testdata/gears/crd.yaml")
	g.check(err)
	conversion, err := os.ReadFile("testdata/gears/conversion.yaml")
	g.check(err)
	g.crd, g.conversion, g.dir = string(crd), string(conversion), t.TempDir()
	g.writeFiles()
	g.hookInstall, err = g.Install(t.Context(), cluster.InstallOptions{Binary: strata, Webhook: true, API: []string{g.dir}})
	g.check(err)
	g.rollOut()
	return g
}

func (g *gears) writeFiles() {
	g.check(os.WriteFile(filepath.Join(g.dir, "gears.yaml"), []byte(g.crd+"---\n"+g.conversion), 0o600))
}

// rollOut applies the CRD, and starts the webhook anew with the present files.
func (g *gears) rollOut() {
	g.Helper()
	g.apply(g.crd, "--server-side")
	if g.hook != nil {
		g.hook.Kill()
	}
	g.writeFiles()
	var err error
	g.hook, err = g.hookInstall.Start(g.Context())
	g.check(err)
}

func gear(version, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s/%s, kind: Gear, metadata: {name: %s}, spec: {%s}}", group, version, name, spec)
}

func (g *gears) applyGear(version, name, manager, spec string) {
	g.Helper()
	g.apply(gear(version, name, spec), "--server-side", "--field-manager="+manager)
}

// wantConflict applies as a new manager, which must conflict with the owner.
func (g *gears) wantConflict(version, name, spec, owner string) {
	g.Helper()
	_, err := g.Kubectl().WithStdin(gear(version, name, spec)).Run(g.Context(), "apply", "--filename=-", "--server-side", "--field-manager=intruder")
	g.wantText(fmt.Sprint(err), `conflict with "`+owner+`"`)
}

func (g *gears) wantSpec(version, name, want string) {
	g.Helper()
	if got := g.kubectl("get", "gears."+version+"."+group, name, "--output=jsonpath={.spec}"); got != want {
		g.Errorf("%s shows %s at %s, want %s", name, got, version, want)
	}
}

// views returns what kubectl shows at some versions, without carriers, resourceVersions and the named metadata.
func (g *gears) views(versions []string, without ...string) objects {
	g.Helper()
	all := objects{}
	for _, version := range versions {
		var list unstructured.UnstructuredList
		g.check(list.UnmarshalJSON([]byte(g.kubectl("get", "gears."+version+"."+group, "--output=json", "--show-managed-fields"))))
		for _, item := range list.Items {
			carrier.Strip(&item, group)
			for _, name := range append(without, "resourceVersion") {
				unstructured.RemoveNestedField(item.Object, "metadata", name)
			}
			all[version+"/"+item.GetName()] = item.Object
		}
	}
	return all
}

func (g *gears) wantViews(when string, want objects, versions []string, without ...string) {
	g.Helper()
	if diff := cmp.Diff(want, g.views(versions, without...)); diff != "" {
		g.Errorf("%s, the objects have changed (-before +after):\n%s", when, diff)
	}
}

// adoptAndUndo moves from the webhook to the server and back, with writes at each stop.
func (g *gears) adoptAndUndo() {
	before := g.views(gearVersions)
	var err error
	g.install, err = g.Install(g.Context(), cluster.InstallOptions{Binary: strata, EtcdURL: g.etcd.URL, API: []string{g.dir}, ManifestArgs: []string{"--adopt"}})
	g.check(err)
	g.launchServers(1)
	g.adopt("--settle-time=200ms")
	g.wantViews("after the adoption", before, gearVersions)
	g.wantConflict("v1", "b", "waitSeconds: 30", "timer")

	// The CRD's storage version shows 90 and 100 seconds alike.
	g.applyGear("v1", "b", "timer", "waitSeconds: 100")
	g.applyGear("v1alpha1", "b", "ancient", "size: 4, legacy: older")
	changed := g.views(gearVersions)
	g.wantText(g.adopt("--undo", "--settle-time=200ms"), "from its CRDs")
	g.wantViews("after the undo", changed, gearVersions)
	g.wantConflict("v1beta1", "b", "compat: other", "ancient")

	// Only the webhook's admission keeps what a client at an old version drops.
	g.kubectl("patch", "gears.v1alpha1."+group, "b", "--type=merge", `--patch={"metadata": {"annotations": null}, "spec": {"colour": "blue"}}`)
	g.wantSpec("v1", "b", `{"colour":"blue","teethCount":4,"waitSeconds":100}`)
}

func (g *gears) crdCommand(args ...string) []string {
	return append([]string{"crd", "--kubeconfig=" + g.Kubeconfig}, args...)
}

func (g *gears) retireTheMiddleVersion() {
	remaining := []string{"v1alpha1", "v1"}
	retire := g.crdCommand("retire", gearsCRD, "v1beta1", "--api="+g.dir)
	g.refused(retire, "v1beta1 is the CRD's storage version", "set storage: true on v1 ")

	g.crd = strings.NewReplacer("storage: true", "storage: false", "v1\n    served: true\n    storage: false", "v1\n    served: true\n    storage: true").Replace(g.crd)
	g.rollOut()
	owner := fmt.Sprintf("ownerReferences: [{apiVersion: %s/v1beta1, kind: Gear, name: a, uid: %s}]", group, g.kubectl("get", "gear", "a", "--output=jsonpath={.metadata.uid}"))
	g.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: dependent, " + owner + "}}")
	g.applyGear("v1", "child, "+owner, "parent", "colour: green")
	g.wantText(g.succeeds(g.crdCommand("status")), gearsCRD+": 3 objects; storedVersions is [v1beta1 v1]", "cutter (1)", "crd retire "+gearsCRD+" v1beta1 --api PATH")

	untouched, before := g.storedObjects("gears"), g.views(remaining, "managedFields", "ownerReferences")
	g.refused(g.crdCommand("retire", "gears", "v1beta1"), "give --api")
	g.refused(retire, "configmaps default/dependent is owned by Gear a", "--fix-references")
	g.wantText(g.succeeds(append(retire, "--fix-references", "--dry-run")), "Would rewrite 3 objects", "Would move to v1")
	if g.storedObjects("gears") != untouched {
		g.Fatal("a refusal or a dry run has changed objects")
	}

	g.wantText(g.succeeds(append(retire, "--fix-references")), "storedVersions is [v1]", "Next: remove v1beta1")
	if stored := g.storedObjects("gears"); strings.Contains(stored, group+"/v1beta1") || strings.Contains(stored, "strata-retire") {
		g.Errorf("etcd still has v1beta1, or the command has become a manager:\n%s", stored)
	}
	g.wantText(g.kubectl("get", "configmap", "dependent", "--output=jsonpath={.metadata.ownerReferences}"), group+`/v1"`)
	g.wantViews("after the retirement", before, remaining, "managedFields", "ownerReferences")
	g.wantText(g.succeeds(retire), "No stored object was changed")

	// What is written before the version leaves must outlast it too.
	g.applyGear("v1alpha1", "late", "ancient", "legacy: late")
	before = g.views(remaining)
	g.crd = g.crd[:strings.Index(g.crd, "  - name: v1beta1")] + g.crd[strings.Index(g.crd, "  - name: v1\n"):]
	g.conversion = g.conversion[:strings.Index(g.conversion, "  - from:")] + "  - {from: v1alpha1, to: v1, rules: []}\n"
	g.writeFiles()
	g.refused(g.crdCommand("status", "--api="+g.dir), ".spec.size at v1alpha1 differs in 2 objects")
	g.conversion = strings.Replace(g.conversion, "[]", "[{from: .spec.size, to: .spec.teethCount}]", 1)
	g.writeFiles()
	g.succeeds(g.crdCommand("status", "--api="+g.dir))
	g.rollOut()
	g.wantViews("without v1beta1", before, remaining)

	g.wantConflict("v1", "a", "teethCount: 13", "cutter")
	g.wantConflict("v1", "a", "waitSeconds: 60", "cutter")
	g.wantConflict("v1alpha1", "a", "legacy: other", "keeper")
	g.applyGear("v1", "a", "cutter", "teethCount: 14")
	g.wantSpec("v1", "a", `{"colour":"red","teethCount":14}`)
	g.wantSpec("v1alpha1", "a", `{"colour":"red","legacy":"kept","size":14}`)
	g.applyGear("v1alpha1", "a", "keeper", "")
	g.wantSpec("v1alpha1", "a", `{"colour":"red","size":14}`)
	g.applyGear("v1", "child", "parent", "colour: green")
	if owners := g.kubectl("get", "gear", "child", "--output=jsonpath={.metadata.ownerReferences}"); owners != "" {
		g.Errorf("the applier of a moved owner reference cannot prune it: %s", owners)
	}
}
