package convert

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
)

var exportVersions = []string{
	"spec: {size: integer, t: string, p: {a: string}, l: [{k: string}]}, status: {a: string}",
	"spec: {replicas: integer, s: integer, h: integer, p: {a: string, h: integer}, l: [{k: string, h: integer}]}, status: {a: string, h: integer}",
	"spec: {replicas: integer, h: integer}, status: {a: string}",
}

func exportConverter(t testing.TB) *Converter {
	return compile(t, versionsOf(exportVersions...), stepOf("from: .spec.size, to: .spec.replicas", "from: .spec.t, to: .spec.s, convert: DurationToSeconds"))
}

func TestAnEditedExportIsImported(t *testing.T) {
	c := exportConverter(t)
	carriers := create(c, "v2", "h: 1, p: {h: 2}, l: [{k: a, h: 3}, {k: b, h: 4}]").Carriers("v1")
	for edited, want := range map[string]string{
		"p: {a: i}, l: [{k: b}, {k: c}, {k: a}]": "h: 1, p: {a: i, h: 2}, l: [{k: b, h: 4}, {k: c}, {k: a, h: 3}]",
		"l: [{k: a}, {k: c}]":                    "h: 1, l: [{k: a, h: 3}, {k: c, h: 4}]",
		"l: [{k: b}]":                            "h: 1, l: [{k: b, h: 4}]",
	} {
		w := play(t, c, must(c.Import("v1", inSpec(edited), nil, carriers)), "v2 == "+want)
		if checkLossless(t, w); w.Unknown() != nil {
			t.Errorf("%s keeps %v", edited, w.Unknown())
		}
	}
	if _, err := c.Import("v1", inSpec("l: [{k: c}, {k: d}]"), nil, carriers); !strings.Contains(fmt.Sprint(err), "in doubt") {
		t.Errorf("two edited items gave %v", err)
	}
	spelled := create(c, "v1", "t: 10m").Carriers("v2")
	play(t, c, must(c.Import("v2", inSpec("s: 60"), nil, spelled)), "v1 == t: 1m0s")
}

func TestCarriedNamesEveryVersionThatShowsAValue(t *testing.T) {
	c := exportConverter(t)
	original := create(c, "v2", "replicas: 1, h: 1, l: [{k: a, h: 3}]")
	got := jsonOf(must(c.Import("v1", original.At("v1"), nil, original.Carriers("v1"))).Carried())
	if want := `{"v2":{"spec":{"l":[{"k":"a"}],"replicas":1}},"v3":{"spec":{"replicas":1}}}`; got != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestForgedCarriersAreRefused(t *testing.T) {
	c := exportConverter(t)
	atV2 := func(patch string) string { return `{"format":2,"versions":{"v2":` + patch + `}}` }
	was := carrier.Digest(int64(3))
	for forged, want := range map[string]string{
		`{"format":1,"fields":{"spec.h":1}}`:                                          "its format is 1",
		atV2(`{".status":{"hidden":{"h":1}}}`):                                        `may not hold "status"`,
		atV2(`{".metadata":{"hidden":{"name":"x"}}}`):                                 `may not hold "metadata"`,
		atV2(`{".spec":{".nowhere":{"hidden":1}}}`):                                   `"spec.nowhere" that version v2 does not have`,
		atV2(`{".spec":{".p":{"hidden":{"nowhere":1}}}}`):                             "that version v2 does not have",
		atV2(`{".spec":{".replicas":{"hidden":99,"was":"` + was + `"}}}`):             "contradicts spec.size at v1",
		atV2(`{".spec":{".replicas":{"absent":true,"was":"` + was + `"}}}`):           "contradicts spec.size at v1",
		atV2(`{".spec":{".s":{"hidden":5}}}`):                                         "contradicts spec.t at v1",
		atV2(`{".spec":{".l":{"+0":{"k":"smuggled"}}}}`):                              "contradicts spec.l at v1",
		`{"format":2,"versions":{"v2":{".spec":{".s":{"hidden":5}}}},"settled":true}`: "contradicts",
		`{"format":2,"versions":{"v9":{".spec":{".h":{"hidden":1}}}}}`:                `"spec.h" of version "v9"`,
		`{"format":2,"versions":{"v1":{".spec":{".t":{"hidden":"1s"}}}}}`:             `"spec.t" of version "v1"`,
		`{"format":2,"kept":[{"v2":{".spec":{".h":{"hidden":1}}}}]}`:                  "no place",
	} {
		_, err := c.Import("v1", inSpec("size: 3, l: []"), nil, Carriers{Spec: forged})
		if malformed, ok := errors.AsType[*carrier.Error](err); !ok || malformed.Key != "example.com/carried-spec" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", forged, err, want)
		}
	}
	if _, err := c.Import("v1", Content{}, nil, Carriers{Status: atV2(`{".spec":{"hidden":{"h":1}}}`)}); !strings.Contains(fmt.Sprint(err), "carried-status") {
		t.Errorf("a spec in the status carrier gave %v", err)
	}
}

func TestStatusIsClearedAtEveryVersion(t *testing.T) {
	c := exportConverter(t)
	original := create(c, "v2", "spec: {h: 1}, status: {a: i, h: 2}")
	w := must(c.Import("v1", original.At("v1"), nil, original.Carriers("v1"))).WithStatusOf(nil)
	if play(t, c, w, "v2 == h: 1\nv1 == spec: {}"); w.Carriers("v1").Status != "" {
		t.Errorf("the status is still carried: %s", w.Carriers("v1").Status)
	}
}

func TestAForgedCarrierCostsNoMoreThanItsSize(t *testing.T) {
	c := exportConverter(t)
	allocations := func(n int) float64 {
		var entries []string
		items := make([]any, n)
		for i := range n {
			items[i] = map[string]any{"k": fmt.Sprint(i)}
			entries = append(entries, fmt.Sprintf(`"%d":{".h":{"spelled":1}},"+%d":{}`, i, 1<<40+i))
		}
		forged := fmt.Sprintf(`{"format":2,"versions":{"v2":{".spec":{".l":{"ids":"%s",%s}}}}}`, strings.Repeat("x ", n), strings.Join(entries, ","))
		return testing.AllocsPerRun(1, func() {
			if _, err := c.Import("v1", Content{"spec": map[string]any{"l": items}}, nil, Carriers{Spec: forged}); !strings.Contains(fmt.Sprint(err), "contradicts") {
				t.Errorf("got %v", err)
			}
		})
	}
	if small, large := allocations(500), allocations(5000); large > 12*small {
		t.Errorf("ten times the size takes %.0f allocations against %.0f", large, small)
	}
}

// FuzzCarriers opens whatever parses, and checks that the result is a sound object.
func FuzzCarriers(f *testing.F) {
	c := exportConverter(f)
	original := create(c, "v2", "replicas: 3, s: 5, h: 1, p: {h: 2}, l: [{k: a, h: 3}, {k: b}]")
	f.Add(original.Carriers("v1").Spec)
	f.Add(`{"format":2,"versions":{"v2":{".spec":{".l":{"+9":{"x":1},"ids":"a b","order":[1,0]},".s":{"absent":true}}},"v0":{".a":{"hidden":null}}},"kept":[{"v1":{".spec":{".t":{"hidden":"1s","displaced":true}}}}]}`)
	f.Fuzz(func(t *testing.T, spec string) {
		for _, open := range []func(string, Content, *metav1.ObjectMeta, Carriers) (*Whole, error){c.Open, c.Import} {
			w, err := open("v1", original.At("v1"), nil, Carriers{Spec: spec})
			if _, malformed := errors.AsType[*carrier.Error](err); malformed {
				continue
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, v := range c.versions {
				if _, pruned := v.root.pruneAndDefault(w.At(v.name)); pruned != nil || w.At(v.name)["status"] != nil {
					t.Fatalf("%s shows what it should not:\n%s", v.name, describe(w))
				}
				if _, err := throughStorage(w, v.name, c); err != nil {
					t.Fatalf("stored at %s, it cannot be read: %v", v.name, err)
				}
			}
		}
	})
}
