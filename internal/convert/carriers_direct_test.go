package convert

import (
	"slices"
	"strings"
	"testing"
)

func storedAt(name string, versions []Version) []Version {
	versions = slices.Clone(versions)
	for i := range versions {
		versions[i].Storage = versions[i].Name == name
	}
	return versions
}

func TestACarrierOutlastsAVersionInBetween(t *testing.T) {
	step := func(from, to, rule string) string {
		return "  - {from: " + from + ", to: " + to + ", rules: [{" + rule + "}]}\n"
	}
	minutes := step("v2", "v3", "from: .spec.t, to: .spec.t, forward: self * 60, backward: self / 60")
	const item = "l: [{k: string, h: string}]"
	for _, test := range []struct {
		name, storage string
		sketches      []string
		steps         string
		removed       []int
		script        string
		unknown       string
	}{
		{"a computed value", "v1", []string{"a: string", "t: integer", "t: integer"}, minutes, []int{1}, "v3 <- t: 600", ""},
		{"a value that the version in between rounds", "v1", []string{"a: string", "t: integer", "t: integer"}, minutes, []int{1}, "v3 <- t: 630", ""},
		{"a field of its own is kept", "v1", []string{"a: string", "t: integer, h: string", "t: integer"}, minutes, []int{1}, "v2 <- t: 10, h: i", "spec.h"},
		{"a field of its own in a shared parent", "v1", []string{"a: string", "p: {t: string, h: string}", "p: {t: string}"}, "", []int{1}, "v2 <- p: {t: i, h: j}", "spec.p"},
		{"a renamed field of an older version", "v3", []string{"old: string", "new: string", "a: string"}, step("v1", "v2", "from: .spec.old, to: .spec.new"), []int{1}, "v1 <- old: i", ""},
		{"the status", "v1", []string{"a: string", "status: {s: string}", "status: {s: string}"}, "", []int{1}, "v3 <- status: {s: i}", ""},
		{"list items", "v1", []string{"l: [{k: string}]", item, item}, "", []int{1}, "v3 <- l: [{k: a}, {k: b, h: i}]", ""},
		{"two versions at once", "v1", []string{"a: string", "t: integer", "t: integer", "t: integer"}, minutes, []int{1, 2}, "v4 <- t: 600", ""},
		{"the farther of two", "v1", []string{"a: string", "t: integer", "t: integer", "t: integer"}, minutes, []int{2}, "v4 <- t: 630", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			conversion := ""
			if test.steps != "" {
				conversion = header + test.steps
			}
			w := play(t, compile(t, storedAt(test.storage, versionsOf(test.sketches...)), conversion), nil, test.script)
			for _, i := range test.removed {
				test.sketches[i] = "-"
			}
			if conversion = ""; test.sketches[1] != "-" {
				conversion = header + strings.ReplaceAll(test.steps, "v3", "v4")
			}
			later := compile(t, storedAt(test.storage, versionsOf(test.sketches...)), conversion)
			opened := must(later.Open(test.storage, w.At(test.storage), nil, w.Carriers(test.storage)))
			for _, v := range later.versions {
				if got, want := jsonOf(opened.At(v.name)), jsonOf(w.At(v.name)); got != want {
					t.Errorf("%s shows %s, and showed %s, with %v", v.name, got, want, w.Carriers(test.storage))
				}
			}
			if got := strings.Join(opened.Unknown(), " "); got != test.unknown {
				t.Errorf("the unknown fields are %q, want %q", got, test.unknown)
			}
			if test.unknown == "" {
				exported := must(later.Import(test.storage, w.At(test.storage), nil, w.Carriers(test.storage)))
				if !exported.SameSpec(opened) || !exported.SameStatus(opened) {
					t.Errorf("an earlier export restores\n%swant\n%s", describe(exported), describe(opened))
				}
			}
		})
	}
}

func TestCarriersOutlastDrawnVersionsInBetween(t *testing.T) {
	tried := 0
	forEachAPI(t, func(tr *trial) {
		if len(tr.versions) < 3 {
			return
		}
		storage := pick(tr.drawer, tr.versions[0], tr.versions[len(tr.versions)-1]).Name
		tr.versions = storedAt(storage, tr.versions)
		tr.converter = compile(tr.t, tr.versions, "")
		middle := 1 + tr.IntN(len(tr.versions)-2)
		later := compile(tr.t, slices.Delete(slices.Clone(tr.versions), middle, middle+1), "")
		w := tr.create()
		for i, v := range tr.versions {
			if written, errs := w.Replace(v.Name, defaulted(tr.edit(tr.roots[i], w.At(v.Name), false), v), nil); errs == nil {
				w = written
			}
		}
		content := w.At(storage)
		// The promise is for files that convert the stored view as the earlier ones did.
		before, after := tr.converter.deriveFrom(tr.converter.version(storage), content, nil), later.deriveFrom(later.version(storage), content, nil)
		for _, v := range later.versions {
			if !equalFields(before.views[tr.converter.version(v.name).index], after.views[v.index]) {
				return
			}
		}
		if strings.Contains(w.Carriers(storage).Spec, `"direct"`) {
			tried++
		}
		opened := must(later.Open(storage, content, nil, w.Carriers(storage)))
		for _, v := range later.versions {
			if !equalFields(opened.At(v.name), w.At(v.name)) {
				tr.t.Fatalf("without %s, stored at %s,\n%sbecomes\n%s", tr.versions[middle].Name, storage, describe(w), describe(opened))
			}
		}
	})
	if tried < *seeds/20 {
		t.Errorf("only %d of %d objects had a direct patch", tried, *seeds)
	}
}
