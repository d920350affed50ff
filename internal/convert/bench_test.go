package convert

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkConversion has decoding the same object from JSON as its yardstick.
func BenchmarkConversion(b *testing.B) {
	c := exportConverter(b)
	var items []string
	for i := range 10 {
		items = append(items, fmt.Sprintf("{k: item%d, h: %d}", i, i))
	}
	w := create(c, "v2", "replicas: 3, s: 90, h: 1, p: {a: i, h: 2}, l: ["+strings.Join(items, ", ")+"]")
	wide, narrow, carriers, text := w.At("v2"), w.At("v1"), w.Carriers("v1"), []byte(jsonOf(w.At("v2")))
	edited := inSpec("spec: " + strings.Replace(jsonOf(narrow["spec"]), "item4", "edited", 1))
	shown, unchanged := must(c.Open("v1", narrow, nil, Carriers{})), NewTransition(c, exportConverter(b))
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"decode", func() { decodeJSON(text) }},
		{"view", func() { must(c.Open("v2", wide, nil, Carriers{})).At("v1") }},
		{"view-with-carrier", func() { must(c.Open("v2", wide, nil, Carriers{})).Carriers("v1") }},
		{"open-carrier", func() { must(c.Open("v1", narrow, nil, carriers)).At("v2") }},
		{"write", func() {
			if _, errs := w.Replace("v1", edited, nil); errs != nil {
				b.Fatal(errs)
			}
		}},
		{"write-with-nothing-hidden", func() {
			if _, errs := shown.Replace("v1", edited, nil); errs != nil {
				b.Fatal(errs)
			}
		}},
		{"view-and-store", func() {
			opened := must(c.Open("v2", wide, nil, Carriers{}))
			opened.Carriers("v1")
			opened.Stored("v1")
		}},
		{"unchanged-files", func() {
			if _, _, err := unchanged.Apply(w, "v1", nil); err != nil {
				b.Fatal(err)
			}
		}},
	} {
		b.Run(step.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step.run()
			}
		})
	}
}
