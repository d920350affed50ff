package convert

import (
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/carrier"
)

var widget = schema.GroupKind{Group: "example.com", Kind: "Widget"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parseYAML(text string) any { return decodeJSON(must(sigsyaml.YAMLToJSON([]byte(text)))) }

func decodeJSON(data []byte) (v any) {
	if err := utiljson.Unmarshal(data, &v); err != nil {
		panic(err)
	}
	return v
}

// inSpec returns content with the given spec, or the content itself if it begins with spec or status.
func inSpec(text string) Content {
	fields := parseYAML("{" + text + "}").(map[string]any)
	if strings.HasPrefix(text, "spec:") || strings.HasPrefix(text, "status:") {
		return fields
	}
	return Content{"spec": fields}
}

// expand turns a sketch into a schema. A word is a type, [x] a list of x, and a
// mapping an object. Keys that begin with $ are keywords, beside which $is holds a sketch.
func expand(sketch any) map[string]any {
	switch sketch := sketch.(type) {
	case []any:
		return map[string]any{"type": "array", "items": expand(sketch[0])}
	case map[string]any:
		out, properties := map[string]any{"type": "object"}, map[string]any{}
		if is, ok := sketch["$is"]; ok {
			out = expand(is)
		}
		for name, v := range sketch {
			switch {
			case name == "$is":
			case name == "$map":
				out["additionalProperties"] = expand(v)
			case name == "$keys":
				out["x-kubernetes-list-type"], out["x-kubernetes-list-map-keys"] = "map", v
			case name[0] == '$':
				out[name[1:]] = v
			default:
				properties[name], out["properties"] = expand(v), properties
			}
		}
		return out
	case string:
		if sketch == "any" {
			return map[string]any{"x-kubernetes-preserve-unknown-fields": true}
		}
		if sketch == "intOrString" {
			return map[string]any{"x-kubernetes-int-or-string": true}
		}
	}
	return map[string]any{"type": sketch}
}

func structural(sketch any) *structuralschema.Structural {
	var external apiextensionsv1.JSONSchemaProps
	var internal apiextensions.JSONSchemaProps
	if err := utiljson.Unmarshal(must(utiljson.Marshal(expand(sketch))), &external); err != nil {
		panic(err)
	}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil); err != nil {
		panic(err)
	}
	return must(structuralschema.NewStructural(&internal))
}

// versionsOf returns v1, v2 and so on, leaving out those whose sketch is "-".
func versionsOf(sketches ...string) []Version {
	var versions []Version
	for i, sketch := range sketches {
		if sketch != "-" {
			versions = append(versions, Version{Name: fmt.Sprint("v", i+1), Schema: structural(inSpec(sketch))})
		}
	}
	return versions
}

func parseText(text string) (*Conversion, []Mistake) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		panic(err)
	}
	return ParseConversion("rules.yaml", &document)
}

const header = "apiVersion: strata.dev/v1\nkind: Conversion\nmetadata: {name: widgets.example.com}\nspec:\n  steps:\n"

// stepOf returns a Conversion from v1 to v2, whose first rule is on line 9.
func stepOf(rules ...string) string {
	text := header + "  - from: v1\n    to: v2\n    rules:\n"
	for _, rule := range rules {
		text += "    - {" + rule + "}\n"
	}
	return text
}

func compile(t testing.TB, versions []Version, text string, functions ...FuncStep) *Converter {
	t.Helper()
	var conversion *Conversion
	var mistakes []Mistake
	if text != "" {
		conversion, mistakes = parseText(text)
	}
	c, more := Compile(widget, versions, conversion, functions...)
	if mistakes = append(mistakes, more...); len(mistakes) > 0 {
		t.Fatalf("%v in\n%s", mistakes, text)
	}
	return c
}

func create(c *Converter, version, content string) *Whole {
	return must(c.Open(version, inSpec(content), nil, Carriers{}))
}

func jsonOf(v any) string { return string(must(utiljson.Marshal(v))) }

// throughStorage returns w as it is read after being stored at a version, by a server with the reader's definitions.
func throughStorage(w *Whole, version string, reader *Converter) (*Whole, error) {
	opened, err := w.converter.Open(version, decodeJSON([]byte(jsonOf(w.At(version)))).(Content), w.meta, w.Stored(version))
	if err != nil || reader == w.converter {
		return opened, err
	}
	opened, _, err = NewTransition(w.converter, reader).Apply(opened, version, w.meta)
	return opened, err
}

func describe(w *Whole) string {
	var text strings.Builder
	for _, v := range w.converter.versions {
		fmt.Fprintf(&text, "%s: %s %v\n", v.name, jsonOf(w.At(v.name)), w.Carriers(v.name))
	}
	return text.String()
}

// checkLossless fails unless every version can store w, export it and write it back, with no change to any answer.
func checkLossless(t testing.TB, w *Whole) {
	t.Helper()
	checkStorable(t, w, false)
}

// checkStorable is checkLossless for an object whose versions may disagree. Its export then restores only the version exported.
func checkStorable(t testing.TB, w *Whole, mayDisagree bool) {
	t.Helper()
	c, want := w.converter, describe(w)
	for _, v := range c.versions {
		check := func(how string, got *Whole, err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("%s at %s: %v\n%s", how, v.name, err, want)
			}
			if describe(got) != want || !got.SameSpec(w) || !got.SameStatus(w) {
				t.Fatalf("%s at %s gives\n%swant\n%s", how, v.name, describe(got), want)
			}
		}
		stored, err := throughStorage(w, v.name, c)
		check("storing", stored, err)
		reopened, err := c.Open(v.name, w.At(v.name), w.meta, w.Carriers(v.name))
		check("reopening", reopened, err)
		written, errs := stored.Replace(v.name, parseYAML(jsonOf(w.At(v.name))).(Content), w.meta)
		check("writing back", written, errs.ToAggregate())
		if len(w.kept) > 0 {
			continue
		}
		imported, err := c.Import(v.name, w.At(v.name), w.meta, w.Carriers(v.name))
		if mayDisagree && err == nil && equalFields(imported.At(v.name), w.At(v.name)) {
			continue
		}
		check("importing", imported, err)
	}
}

func dropped(before, after *Whole, version string) []string {
	annotated := func(w *Whole) *metav1.ObjectMeta {
		carriers := w.Carriers(version)
		return &metav1.ObjectMeta{Annotations: map[string]string{carrier.SpecKey("g"): carriers.Spec, carrier.StatusKey("g"): carriers.Status}}
	}
	return carrier.Dropped(annotated(before), annotated(after), "g")
}

// play runs a script, and checks after each write that the object is lossless.
//
//	v1 <- FIELDS   creates or replaces the object at v1
//	v1 == FIELDS   is what v1 shows
//	v1 !! FIELDS => TEXT   is a write that is refused with TEXT
//	v1 -- PATHS    are the hidden fields that the last write dropped
//	v1 ~~ TEXT     is in a failure of the last write
//	v1 00          has no carrier
func play(t *testing.T, c *Converter, w *Whole, script string) *Whole {
	t.Helper()
	var old *Whole
	for line := range strings.Lines(strings.TrimSpace(script)) {
		line = strings.TrimSpace(line)
		version, op, argument := line[:2], line[3:5], strings.TrimSpace(line[5:])
		got, want := "", argument
		switch op {
		case "<-":
			if old = w; w == nil {
				w = create(c, version, argument)
			} else if replaced, errs := w.Replace(version, inSpec(argument), nil); errs != nil {
				t.Fatalf("%s: %v", line, errs)
			} else {
				w = replaced
			}
			checkLossless(t, w)
			fallthrough
		case "==":
			got, want = jsonOf(w.At(version)), jsonOf(inSpec(argument))
		case "!!":
			content, message, _ := strings.Cut(argument, "=> ")
			_, errs := w.Replace(version, inSpec(content), nil)
			if got, want = fmt.Sprint(errs), message; strings.Contains(got, want) {
				got = want
			}
		case "--":
			got = strings.Join(dropped(old, w, version), " ")
		case "~~":
			if got = strings.Join(w.Failures(), "; "); want != "" && strings.Contains(got, want) {
				got = want
			}
		case "00":
			got = w.Carriers(version).Spec + w.Carriers(version).Status
		default:
			t.Fatalf("bad line %q", line)
		}
		if got != want {
			t.Fatalf("%s\n got %s\nwant %s\n%s", line, got, want, describe(w))
		}
	}
	return w
}
