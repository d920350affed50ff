package fieldtree

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind/crdfiles"
)

const gates = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gates.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Gate, plural: gates}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      size: {type: integer}, old: {type: string},
      verbs: {type: array, items: {type: string}},
      link: {type: object, properties: {address: {type: string}, zone: {type: string}}}}}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      count: {type: integer},
      verbs: {type: array, x-kubernetes-list-type: set, items: {type: string, enum: [get, list]}},
      link: {type: object, properties: {host: {type: string}, port: {type: string}, region: {type: string}}}}}}}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: gates.example.com}
spec:
  steps:
  - from: v1
    to: v2
    rules:
    - {from: .spec.size, to: .spec.count}
    - from: .spec.link
      to: .spec.link
      forward: "{'host': self.address.split(':')[0], 'port': self.address.split(':')[1], 'region': self.zone}"
      backward: "{'address': self.host + ':' + self.port, 'zone': self.region}"
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func gate() *Object {
	k := must(must(crdfiles.ReadFS(fstest.MapFS{"gates.yaml": {Data: []byte(gates)}})).Definitions[0].Kind())
	text := must(yaml.YAMLToJSON([]byte(`{apiVersion: example.com/v1, kind: Gate, metadata: {name: it},
		spec: {size: 1, old: x, verbs: [get, delete, list], link: {address: "h:80", zone: z}}}`)))
	return Of(k, k.Views(must(k.Unmarshal(text, "v1"))))
}

func names(fields []*Field) string {
	var all []string
	for _, f := range fields {
		all = append(all, strings.TrimPrefix(f.String(), "spec."))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestHeldValues(t *testing.T) {
	o := gate()
	for _, c := range [][4]string{
		{"v1", "size", "v2", "count"},
		{"v1", "old", "v2", ""},
		{"v1", "verbs", "v2", `verbs[="get"] verbs[="list"]`},
		{"v2", `verbs[="list"]`, "v1", "verbs"},
		{"v1", "link.address", "v2", "link.host link.port"},
		{"v2", "link.host", "v1", "link.address"},
		{"v2", "link.region", "v1", "link.zone"},
	} {
		from, owned, to, want := c[0], c[1], c[2], c[3]
		fields := Only(must(o.Tree(from)).Fields, func(f *Field) bool { return f.String() == "spec."+owned })
		holder := must(o.Holder(to, Holding{Version: from, Owned: PathsOf(fields)}))
		if got := names(holder.Values(WithRole(must(o.Tree(to)).Fields, RoleValue))); len(fields) != 1 || got != want {
			t.Errorf("%s at %s is %q at %s, want %q", owned, from, got, to, want)
		}
	}
}

func TestHiddenAt(t *testing.T) {
	o := gate()
	spec := Only(must(o.Tree("v1")).Fields, func(f *Field) bool { return !f.inEnvelope() })
	if got, want := names(must(o.HiddenAt("v2", "v1", spec))), "old verbs"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASearchFindsEachCauseInFewTests(t *testing.T) {
	fields, effects := make([]*Field, 1000), map[*Field]*Field{}
	var want []*Field
	for i := range fields {
		if fields[i] = (&Field{Value: i}); i%7 == 0 {
			want, effects[fields[i]] = append(want, fields[i]), &Field{}
		}
	}
	tests := 0
	got := groupTest(func(changed []*Field) (disturbed []*Field) {
		tests++
		for _, f := range changed {
			if effects[f] != nil {
				disturbed = append(disturbed, effects[f])
			}
		}
		return disturbed
	}).causes(fields, false)
	if !slices.Equal(got, want) || tests > 22 {
		t.Errorf("found %d of %d causes in %d tests", len(got), len(want), tests)
	}
}
