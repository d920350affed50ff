package webhook

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// Each folder of testdata/stored has an object as some build made a CRD store it, in stored.json, and what each
// version showed of it. They are never edited: every later build must show the same, also once v2 has left the files.
func TestObjectsThatEarlierBuildsStored(t *testing.T) {
	folders, err := filepath.Glob("testdata/stored/*")
	if err != nil || len(folders) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, folder := range folders {
		read := func(name string) []byte {
			data, err := os.ReadFile(filepath.Join(folder, name))
			if err != nil {
				t.Fatal(err)
			}
			return data
		}
		var shown map[string]map[string]any
		if err := json.Unmarshal(read("shown.json"), &shown); err != nil {
			t.Fatal(err)
		}
		check := func(h *Handler, stored, version string) {
			t.Helper()
			_, text := converted(t, h, "example.com/"+version, stored)
			var view map[string]any
			if err := json.Unmarshal([]byte(text), &view); err != nil {
				t.Fatal(err)
			}
			if got := map[string]any{"spec": view["spec"], "status": view["status"]}; !reflect.DeepEqual(got, shown[version]) {
				t.Errorf("%s: %s shows %v, and showed %v", folder, version, got, shown[version])
			}
		}
		all, later := handlerOf(t, filepath.Join(folder, "all-versions.yaml"), nil), handlerOf(t, filepath.Join(folder, "without-v2.yaml"), nil)
		stored := string(read("stored.json"))
		check(all, stored, "v2")
		check(all, stored, "v3")
		check(later, stored, "v3")

		// The note, which only v2 had, outlasts a write under the later files.
		_, view := converted(t, later, "example.com/v3", stored)
		_, rewritten := converted(t, later, "example.com/v1", view)
		check(later, rewritten, "v3")
		if !strings.Contains(rewritten, "green") {
			t.Errorf("%s: a write stores %s, without the note", folder, rewritten)
		}
	}
}
