package apitest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/internal/support/treediff"
)

const maxShownRunes = 100

type difference struct {
	path, problem string
	// filledIn is set where an absent value became an explicit zero.
	filledIn bool
}

// compare returns the innermost fields at which two hub objects, or two views at one version, differ in value.
func (p *proof) compare(want, got kind.Object) (differences []difference) {
	if p.crd == nil {
		return compare(want, got)
	}
	if _, gvk := p.catalog.Scheme.Identify(want); gvk.Version != runtime.APIVersionInternal {
		return compareJSON(want, got)
	}
	// A CRD's hub has no form of its own: it is what its versions show.
	for _, version := range p.Kind.VersionNames() {
		was, err := p.Kind.Visible(want, version)
		is, otherErr := p.Kind.Visible(got, version)
		if err := cmp.Or(err, otherErr); err != nil {
			return []difference{{problem: err.Error()}}
		}
		for _, d := range compareJSON(was, is) {
			differences = append(differences, difference{path: d.path, problem: d.problem + " at " + version})
		}
	}
	return differences
}

func compareJSON(want, got kind.Object) []difference {
	was, err := viewdiff.Tree(want)
	is, otherErr := viewdiff.Tree(got)
	if err := cmp.Or(err, otherErr); err != nil {
		return []difference{{problem: err.Error()}}
	}
	return compareTrees(was, is)
}

// compare is for two objects of one Go type.
func compare(want, got runtime.Object) []difference {
	if equality.Semantic.DeepEqual(want, got) {
		return nil
	}
	return compareTrees(tree(reflect.ValueOf(want)), tree(reflect.ValueOf(got)))
}

func compareTrees(want, got any) (differences []difference) {
	options := treediff.Options{SameItem: equality.Semantic.DeepEqual}
	for _, d := range options.Compare("", want, got) {
		_, isZero := d.After.(explicitZero)
		switch {
		case d.Change == treediff.Reordered:
			differences = append(differences, difference{path: d.Path, problem: "was reordered"})
		// A quantity or a time has several spellings.
		case !equality.Semantic.DeepEqual(d.Before, d.After):
			problem := fmt.Sprintf("was %s, and is now %s", show(d.Before), show(d.After))
			differences = append(differences, difference{d.Path, problem, d.Change == treediff.Added && isZero})
		}
	}
	return differences
}

// explicitZero is a pointer to a zero value.
type explicitZero struct{ Value any }

func (z explicitZero) MarshalJSON() ([]byte, error) { return json.Marshal(z.Value) }

// tree returns a Go value as maps and lists. It cannot go by way of JSON, which
// would hide the very losses that are looked for. Nil and empty are both absent.
func tree(value reflect.Value) any {
	_, opaque := reflect.New(value.Type()).Interface().(json.Marshaler)
	switch kind := value.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Interface) && value.IsNil():
		return nil
	case kind == reflect.Pointer && value.Elem().IsZero():
		return explicitZero{tree(value.Elem())}
	case kind == reflect.Pointer || kind == reflect.Interface:
		return tree(value.Elem())
	case opaque:
	case kind == reflect.Struct:
		return structTree(value)
	case (kind == reflect.Map || kind == reflect.Slice) && value.Len() == 0:
		return nil
	case kind == reflect.Map:
		entries := map[string]any{}
		for key, entry := range value.Seq2() {
			entries[fmt.Sprint(key)] = tree(entry)
		}
		return entries
	case kind == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8:
		var items []any
		for _, item := range value.Seq2() {
			items = append(items, tree(item))
		}
		return items
	}
	return value.Interface()
}

func structTree(value reflect.Value) map[string]any {
	fields := map[string]any{}
	if value.Type() == reflect.TypeFor[metav1.ObjectMeta]() {
		// A carrier is named even if it is the only annotation.
		fields["annotations"] = map[string]any{}
	}
	for i := range value.NumField() {
		field := value.Type().Field(i)
		if !field.IsExported() || field.Type == reflect.TypeFor[metav1.TypeMeta]() {
			continue
		}
		content := tree(value.Field(i))
		if inlined, ok := content.(map[string]any); ok && fieldName(field) == "" {
			maps.Copy(fields, inlined)
		} else if content != nil {
			fields[cmp.Or(fieldName(field), field.Name)] = content
		}
	}
	return fields
}

// fieldName returns a field's name in JSON. A hub type has no tags, so its
// fields get the names that the conventions would give them.
func fieldName(field reflect.StructField) string {
	if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
		return name
	}
	if field.Type == reflect.TypeFor[metav1.ObjectMeta]() {
		return "metadata"
	}
	if field.Anonymous {
		return ""
	}
	// CPU is cpu, and TTLSeconds is ttlSeconds.
	capitals := strings.IndexFunc(field.Name+"a", unicode.IsLower)
	if capitals > 1 && capitals < len(field.Name) {
		capitals--
	}
	return strings.ToLower(field.Name[:capitals]) + field.Name[capitals:]
}

func join(path, name string) string { return strings.Trim(path+"."+name, ".") }

func show(value any) string {
	text, err := json.Marshal(value)
	switch runes := []rune(string(text)); {
	case err != nil:
		return fmt.Sprint(value)
	case string(text) == "null":
		return "unset"
	case len(runes) > maxShownRunes:
		return string(runes[:maxShownRunes]) + "…"
	}
	return string(text)
}
