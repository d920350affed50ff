package livecrd

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/ops/retire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStatusSaysWhatToRun(t *testing.T) {
	s := &Status{
		Resource: "gears.x", Objects: 2, Conversion: "Webhook", StorageVersion: "v3",
		Versions: []string{"v4", "v3", "v2", "v1"}, ServedVersions: []string{"v4", "v3", "v2"}, StoredVersions: []string{"v2", "v3"},
		ManagerVersions: map[string]int{}, Managers: map[string]map[string]int{},
	}
	s.countManagers([]metav1.ManagedFieldsEntry{{Manager: "b", APIVersion: "x/v2"}, {Manager: "b", APIVersion: "x/v2", Subresource: "status"}, {Manager: "a\x1b", APIVersion: "x/v2"}})
	s.countManagers([]metav1.ManagedFieldsEntry{{Manager: "b", APIVersion: "x/v2"}, {Manager: "c", APIVersion: "x/v0"}})
	s.advise("strata", &kind.Kind{Versions: []kind.Version{{Name: "v4"}, {Name: "v3"}}})
	var out strings.Builder
	check(t, (&StatusReport{Resources: []*Status{s, {Resource: "bins.x", Objects: 1, StorageVersion: "v1"}}}).Print(&out))
	const want = `gears.x: 2 objects; storedVersions is [v2 v3]; conversion is Webhook

VERSION   SERVED   STORAGE   MANAGED   FIELD MANAGERS
v4        true     false     0         -
v3        true     true      0         -
v2        true     false     2         b (2), "a\x1b" (1)
v1        false    false     0         -
v0        false    false     1         c (1)

Problem: the files lack v2, which is still in use
v1 can be retired: no object is stored or managed at it. Unless you have done so, run 'strata crd retire gears.x v1 --api PATH', which also finds what names it in the cluster.
v2 is still in use: it is in storedVersions, and field managers of 2 objects are at it. To retire it, run 'strata crd retire gears.x v2 --api PATH'.
v3 is the storage version. To retire it, first set storage: true on v4 in its place.
The CRD lacks v0, so the field managers of 1 object lose their fields at the next write. To keep them, put that version back and retire it.

These have one version, and nothing to retire:
  bins.x: 1 object at v1
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestThePatchThatRetiresAVersion(t *testing.T) {
	set, err := crdfiles.Read("../../../test/adopt/testdata/gears")
	check(t, err)
	kinds, err := set.Kinds()
	check(t, err)
	const (
		carried = `annotations: {parts.example.com/carried-spec: '{"format":3,"versions":{"v1beta1":{".spec":{".compat":{"hidden":"x"}}}}}'}, `
		owner   = "ownerReferences: [{apiVersion: parts.example.com/%s, kind: Gear, name: o, uid: u}]"
	)
	manager := func(name, version, field string) string {
		return fmt.Sprintf(`{manager: %s, operation: Apply, apiVersion: parts.example.com/%s, fieldsType: FieldsV1, fieldsV1: {"f:spec": {"f:%s": {}}}}`, name, version, field)
	}
	managers := func(entries ...string) string { return "managedFields: [" + strings.Join(entries, ", ") + "]" }
	for _, test := range []struct{ name, metadata, want string }{
		{"nothing names it", managers(manager("m", "v1", "teethCount")), ""},
		{"a manager moves to the storage version", managers(manager("m", "v1beta1", "teeth")), managers(manager("m", "v1", "teethCount"))},
		{"a manager of a hidden field moves to a version that shows it", carried + managers(manager("m", "v1beta1", "compat")), managers(manager("m", "v1alpha1", "legacy"))},
		{"an owner moves", fmt.Sprintf(owner, "v1beta1"), fmt.Sprintf(owner, "v1") + ", " + managers("{}")},
		{"a killed run's own entry goes", managers(manager("strata-retire", "v1", "teethCount")), managers("{}")},
	} {
		t.Run(test.name, func(t *testing.T) {
			k := kinds[0]
			r := &retirement{Cluster: Cluster{Program: "strata"}, RetireOptions: RetireOptions{Kind: k}, gvk: k.GroupVersion("v1beta1").WithKind(k.Name), knowsRules: true}
			r.editor, err = retire.NewEditor(k, &retire.Summary{Version: "v1beta1", StorageVersion: "v1", PreferredVersion: "v1"})
			check(t, err)
			var object crdobjects.Object
			check(t, yaml.Unmarshal([]byte("{apiVersion: parts.example.com/v1, kind: Gear, metadata: {name: g, resourceVersion: '7', "+test.metadata+"}, spec: {teethCount: 3}}"), &object))
			var want *metav1.ObjectMeta
			if test.want != "" {
				check(t, yaml.Unmarshal([]byte("{resourceVersion: '7', "+test.want+"}"), &want))
			}
			got, err := r.edit(object)
			check(t, err)
			gotJSON, _ := json.Marshal(got)
			if wantJSON, _ := json.Marshal(want); string(gotJSON) != string(wantJSON) {
				t.Errorf("got  %s\nwant %s", gotJSON, wantJSON)
			}
		})
	}
}
