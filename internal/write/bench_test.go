package write_test

import (
	"testing"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
)

// BenchmarkStages runs the stages of a write, without HTTP or etcd.
func BenchmarkStages(b *testing.B) {
	const (
		lamp = "spec: {room: a, bulbs: 1, watts: 40, timerSeconds: 60, scenes: [{name: a, level: 1}, {name: b, level: 2}]}"
		pool = "spec: {replicas: 1, template: {containers: [{name: a, image: a, env: [{name: A, value: a}]}, {name: b, image: b}]}}"
	)
	for _, c := range []struct {
		name, created string
		kind          *kind.Kind
		op            op
	}{
		{"CRD/create", "", lamps(), op{do: "create v1", body: lamp}},
		{"CRD/update", lamp, lamps(), op{do: "patch v1", body: "spec: {bulbs: 2}"}},
		{"CRD/update with hidden fields", lamp, lamps(), op{do: "patch v1beta1", body: "spec: {count: 2}"}},
		{"Go/create", "", pools(), op{do: "create v1", body: pool}},
		{"Go/update", pool, pools(), op{do: "patch v1", body: "spec: {replicas: 2}"}},
		{"Go/update with hidden fields", pool, pools(), op{do: "patch v1beta1", body: "spec: {replicas: 2}"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := &scenario{kind: c.kind, writer: must(write.NewWriter(c.kind, "v1", func(string) bool { return true }))}
			if c.created != "" {
				s.hub = must(s.writer.Run(b.Context(), s.request(op{do: "create v1", body: c.created}), nil)).ReadBack
				s.hub.SetResourceVersion("1")
			}
			b.ReportAllocs()
			for b.Loop() {
				must(s.writer.Run(b.Context(), s.request(c.op), s.hub))
			}
		})
	}
}
