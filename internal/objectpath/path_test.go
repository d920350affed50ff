package objectpath

import (
	"slices"
	"testing"
)

func TestAPathIsSpelledAsItWasRead(t *testing.T) {
	for _, text := range []string{".spec.size", ".spec.ports[*].name", ".spec.images[0]", `.spec.labels['example.com/it\'s']`} {
		if path, err := Parse(text); err != nil || path.String() != text {
			t.Errorf("%s became %s, %v", text, path, err)
		}
	}
	for _, text := range []string{"", ".", "spec", "[*].a", ".a..b", ".a[1]", ".a['b"} {
		if path, err := Parse(text); err == nil {
			t.Errorf("%q was read as %s", text, path)
		}
	}
}

func TestOfError(t *testing.T) {
	want := Path{{Name: "spec"}, {Name: "ports"}, Item(2), {Name: "labels"}, {Name: "a.b"}}
	if got := OfError("spec.ports[2].labels[a.b]"); !slices.Equal(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRenameAppliesTheLongestEntry(t *testing.T) {
	renames := map[string]string{"spec.pods": "spec.workers", "spec.pods[0].image": "spec.image"}
	for path, want := range map[string]string{
		"spec.pods": "spec.workers", "spec.pods[1].image": "spec.workers[1].image", "spec.pods[0].image": "spec.image", "spec.podsPerNode": "spec.podsPerNode",
	} {
		if got := Rename(path, renames); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestWithin(t *testing.T) {
	for path, want := range map[string]bool{"spec": true, "spec.a": true, "spec[0]": true, "special": false, "status.spec": false} {
		if got := Within(path, "spec"); got != want {
			t.Errorf("%s within spec: %v", path, got)
		}
	}
}
