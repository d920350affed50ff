//go:build e2e

package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/test/cluster"
)

// boltsCRD has no webhook. Only v1 has the field old, and only v2 a default and a rule that no update passes.
func boltsCRD(storage string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: bolts.%s}, spec: {
  group: %[1]s, names: {kind: Bolt, plural: bolts}, scope: Cluster, versions: [
  {name: v1, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
    length: {type: integer}, frozen: {type: boolean}, old: {type: string}}}}}}},
  {name: v2, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
    length: {type: integer}, frozen: {type: boolean, x-kubernetes-validations: [{rule: "!oldSelf"}]}, thread: {type: string, default: metric}}}}}}}]}}`,
		group, storage == "v1", storage == "v2")
}

func TestMishapsOfARetirement(t *testing.T) {
	t.Parallel()
	f := newCluster(t, arrangement{})
	f.apply(boltsCRD("v1"))
	f.kubectl("wait", "--for=condition=Established", "--timeout=3m", "crd", "--all")
	bolts := dynamic.NewForConfigOrDie(f.Config).Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: "bolts"})
	applyBolt := func(ctx context.Context, name string, spec map[string]any) error {
		bolt := &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v1", "kind": "Bolt", "metadata": map[string]any{"name": name}, "spec": spec}}
		_, err := bolts.Apply(ctx, name, bolt, metav1.ApplyOptions{FieldManager: "maker"})
		return err
	}
	const count = crdobjects.PageSize + 20
	for i := range count - 2 {
		f.check(applyBolt(t.Context(), fmt.Sprintf("bolt-%03d", i), map[string]any{"length": int64(i)}))
	}
	f.check(applyBolt(t.Context(), "frozen", map[string]any{"frozen": true}))
	f.check(applyBolt(t.Context(), "lossy", map[string]any{"old": "only here"}))
	f.apply(boltsCRD("v2"))
	retire := []string{"crd", "retire", "bolts", "v1", "--kubeconfig=" + f.Kubeconfig}
	storedVersions := func() string {
		return f.kubectl("get", "crd", "bolts."+group, "--output=jsonpath={.status.storedVersions}")
	}

	t.Log("Wrong usage, and a user without rights")
	if out, code := f.run("crd", "retire", "bolts", "v7", "--kubeconfig="+f.Kubeconfig); code != 2 || !strings.Contains(out, "use one of v2, v1") {
		t.Errorf("an unknown version exits %d:\n%s", code, out)
	}
	f.refused([]string{"crd", "status", "nuts." + group, "--kubeconfig=" + f.Kubeconfig}, "has no CRD")
	f.kubectl("create", "clusterrole", "reader", "--verb=get,list", "--resource=*.*")
	f.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
	reader, err := f.User("reader")
	f.check(err)
	readerConfig := filepath.Join(f.Dir, "reader.kubeconfig")
	f.check(cluster.WriteKubeconfig(readerConfig, reader))
	f.refused(append(retire, "--kubeconfig="+readerConfig), "may not patch bolts."+group, "may not patch customresourcedefinitions")

	t.Log("A field that a rewrite would lose is in the way")
	f.refused(retire, ".spec.old at v1 differs in 1 object, such as lossy", "No stored object was changed")
	f.check(bolts.Delete(t.Context(), "lossy", metav1.DeleteOptions{}))

	t.Log("A run that is killed leaves storedVersions alone")
	killed, err := f.StartProcess("retire", strata, append(retire, "--rate=20")...)
	f.check(err)
	f.check(killed.WaitFor(t.Context(), func(context.Context) error {
		if !strings.Contains(f.storedObjects("bolts/bolt-005"), group+"/v2") {
			return errors.New("bolt-005 is not rewritten yet")
		}
		return nil
	}))
	killed.Kill()
	f.wantText(killed.Log(), "Rewriting bolts: ")
	f.wantText(f.storedObjects("bolts/bolt-500"), group+"/v1")
	f.wantText(storedVersions(), `["v1","v2"]`)

	t.Log("An object that admission refuses is skipped, and the others are rewritten")
	f.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: guard}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [` + group + `], apiVersions: ["*"], resources: [bolts], operations: [UPDATE]}]},
  validations: [{expression: "object.metadata.name != 'bolt-400'", message: guarded}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: guard}, spec: {policyName: guard, validationActions: [Deny]}}`)
	awaitGuard := func(inForce bool) {
		f.eventually(func(ctx context.Context) error {
			if _, err := f.Kubectl().Run(ctx, "label", "bolt", "bolt-400", "tried=yes", "--dry-run=server"); (err != nil) != inForce {
				return fmt.Errorf("the dry run gives %v", err)
			}
			return nil
		})
	}
	awaitGuard(true)
	f.refused(retire, "Skipped:\n  bolt-400", "guarded")
	f.wantText(storedVersions(), `["v1","v2"]`)
	f.kubectl("delete", "validatingadmissionpolicybinding", "guard")
	awaitGuard(false)

	t.Log("The next run finishes")
	var report struct {
		Objects, Managed, Rewritten int
		StoredVersions              []string
	}
	f.check(json.Unmarshal([]byte(f.succeeds(append(retire, "--output=json"))), &report))
	if got, want := fmt.Sprint(report), fmt.Sprintf("{%d 1 1 [v2]}", count-1); got != want {
		t.Errorf("the report has %s, want %s", got, want)
	}
	if stored := f.storedObjects("bolts"); strings.Contains(stored, group+"/v1") || strings.Contains(stored, "strata-retire") {
		t.Error("etcd still has v1, or the command has become a manager")
	}
	f.wantText(f.succeeds([]string{"crd", "status", "bolts", "--kubeconfig=" + f.Kubeconfig}), fmt.Sprintf("maker (%d)", count-1), "v1 can be retired")

	t.Log("A client that goes on writing at the version is in the way")
	writing, stop := context.WithCancel(t.Context())
	defer stop()
	for n := range 4 {
		go func() {
			for i := int64(0); writing.Err() == nil; i++ {
				_ = applyBolt(writing, fmt.Sprintf("bolt-%03d", n), map[string]any{"length": i}) // The report shows whether it wrote.
			}
		}()
	}
	f.refused(retire, "stop the clients that use that version")
}
