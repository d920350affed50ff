package check

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	plainYAML = "apiVersion: example.com/v1\nkind: Sign\nspec:\n  text: café\n  width: 3\n"
	plainJSON = `{"apiVersion": "example.com/v1", "kind": "Sign", "spec": {"text": "café", "width": 3}}`
)

func TestSamplesAreReadAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainYAML + "---\n" + plainYAML)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"apiVersion": "example.com/v1", "kind": "Sign", "metadata": map[string]any{},
		"spec": map[string]any{"text": "café", "width": int64(3)},
	}
	for name, c := range map[string]struct {
		text  string
		count int
	}{
		"YAML":            {plainYAML, 1},
		"JSON":            {plainJSON, 1},
		"CRLF":            {strings.ReplaceAll(plainYAML+"---\n"+plainYAML, "\n", "\r\n"), 2},
		"YAML with a BOM": {"\ufeff---\n" + plainYAML, 1},
		"JSON with a BOM": {"\ufeff" + plainJSON + plainJSON, 2},
		"UTF-16":          {utf16, 2},
		"empty documents": {"---\n# nothing\n---\n" + plainYAML + "---\n\n--- # the end\n", 1},
		"a List":          {`{"apiVersion": "v1", "kind": "List", "items": [` + plainJSON + "," + plainJSON + "]}", 2},
		"a typed list":    {"apiVersion: example.com/v1\nkind: SignList\nitems:\n- spec: {text: café, width: 3}\n", 1},
		"an export": {plainYAML + `metadata: {name: a, namespace: b, uid: c, resourceVersion: "7", generation: 2,
  finalizers: [example.com/hold], ownerReferences: [{name: d}], managedFields: [{manager: e}]}`, 1},
	} {
		samples, err := ReadSamples(strings.NewReader(c.text))
		if err != nil || len(samples) != c.count {
			t.Errorf("%s: got %d samples and %v, want %d", name, len(samples), err, c.count)
		}
		for _, sample := range samples {
			if got := manifest(sample).Object; !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "holds no object"},
		{"apiVersion: v1\nkind: List\nitems: []\n", "holds no object"},
		{"just some words", "document 1: it is not an object"},
		{plainYAML + "---\nkind: Sign\n", "document 2: an object lacks apiVersion or kind"},
		{"apiVersion: a/b/c\nkind: Sign\n", "is not GROUP/VERSION"},
		{"apiVersion: v1\nkind: List\nitems: [3]\n", "not an object"},
		{plainYAML + "\tdepth: 1\n", "line 6"},
		{strings.Replace(plainYAML, "é", "\xe9", 1), "save it as UTF-8"},
		{strings.Repeat("#", maxFileBytes+1), "larger than 16 MiB"},
	} {
		if _, err := ReadSamples(strings.NewReader(c.text)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}
