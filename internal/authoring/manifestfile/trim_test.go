package manifestfile

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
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
      ports: {type: array, items: {type: object, properties: {
        name: {type: string}, proto: {type: string, default: TCP}, minutes: {type: integer, default: 1}}}}}}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      ports: {type: array, items: {type: object, properties: {
        name: {type: string}, protocol: {type: string, default: TCP}, seconds: {type: integer, default: 60}, weight: {type: integer, default: 1}}}}}}}}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: gates.example.com}
spec:
  steps:
  - from: v1
    to: v2
    rules:
    - {from: ".spec.ports[*].proto", to: ".spec.ports[*].protocol"}
    - {from: ".spec.ports[*].minutes", to: ".spec.ports[*].seconds", forward: self * 60, backward: self / 60}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func gateKind() *kind.Kind {
	return must(must(crdfiles.ReadFS(fstest.MapFS{"gates.yaml": {Data: []byte(gates)}})).Definitions[0].Kind())
}

func gate(version, ports string) (manifest map[string]any) {
	text := "{apiVersion: example.com/" + version + ", kind: Gate, metadata: {name: it}, spec: {ports: [" + ports + "]}}"
	return *must(&manifest, yaml.Unmarshal([]byte(text), &manifest))
}

func TestOnlyTheDefaultsThatWereWrittenStay(t *testing.T) {
	const (
		written = "{name: a}, {name: b, proto: TCP}, {name: c, minutes: 1}, {name: d, proto: UDP, minutes: 2}"
		want    = "{name: a}, {name: b, protocol: TCP}, {name: c, seconds: 60}, {name: d, protocol: UDP, seconds: 120}"
	)
	for _, times := range []int{1, 100} {
		got := must(convertObject(t.Context(), gateKind(), gate("v1", strings.Repeat(written+",", times)), "v1", "v2")).manifest
		if diff := cmp.Diff(string(must(yaml.Marshal(gate("v2", strings.Repeat(want+",", times))))), string(must(yaml.Marshal(got)))); diff != "" {
			t.Errorf("with %d items (-want +got):\n%s", 4*times, diff)
		}
	}
}

// BenchmarkDefaultsInItems must take about ten times as long for ten times the items.
func BenchmarkDefaultsInItems(b *testing.B) {
	k := gateKind()
	for _, n := range []int{50, 500, 5000} {
		source := gate("v1", strings.Repeat("{name: a},", n))
		b.Run(fmt.Sprint(n, " items"), func(b *testing.B) {
			for b.Loop() {
				must(convertObject(b.Context(), k, source, "v1", "v2"))
			}
		})
	}
}
