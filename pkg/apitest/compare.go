package apitest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const maxShownRunes = 100

type difference struct {
	path, problem string
	// filledIn is set where an absent value became an explicit zero.
	filledIn bool
}

// compare returns the innermost fields at which two objects of one type differ in value.
func compare(want, got runtime.Object) []difference {
	return compareValues("", reflect.ValueOf(want), reflect.ValueOf(got))
}

func equal(a, b reflect.Value) bool { return equality.Semantic.DeepEqual(a.Interface(), b.Interface()) }

func compareValues(path string, want, got reflect.Value) (differences []difference) {
	if equal(want, got) {
		return nil
	}
	_, opaque := reflect.New(want.Type()).Interface().(json.Marshaler)
	switch kind := want.Kind(); {
	case opaque:
	case kind == reflect.Pointer && !want.IsNil() && !got.IsNil():
		return compareValues(path, want.Elem(), got.Elem())
	case kind == reflect.Struct:
		for i := range want.NumField() {
			if field := want.Type().Field(i); field.IsExported() && field.Type != reflect.TypeFor[metav1.TypeMeta]() {
				differences = append(differences, compareValues(join(path, fieldName(field)), want.Field(i), got.Field(i))...)
			}
		}
		return differences
	case kind == reflect.Map && (got.Len() > 0 || strings.HasPrefix(path, "metadata.")):
		return compareMaps(path, want, got)
	case kind == reflect.Slice && want.Len() == got.Len():
		if places := permutation(want, got); places != nil {
			return []difference{{path: path, problem: fmt.Sprintf("was reordered: its items moved to the places %v", places)}}
		}
		for i := range want.Len() {
			differences = append(differences, compareValues(fmt.Sprintf("%s[%d]", path, i), want.Index(i), got.Index(i))...)
		}
		return differences
	}
	filledIn := want.Kind() == reflect.Pointer && want.IsNil() && got.Elem().IsZero()
	return []difference{{path, fmt.Sprintf("was %s, and is now %s", show(want), show(got)), filledIn}}
}

func compareMaps(path string, want, got reflect.Value) (differences []difference) {
	keys := append(want.MapKeys(), got.MapKeys()...)
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for _, key := range slices.CompactFunc(keys, reflect.Value.Equal) {
		entry, was, now := fmt.Sprintf("%s[%v]", path, key), want.MapIndex(key), got.MapIndex(key)
		if was.IsValid() && now.IsValid() {
			differences = append(differences, compareValues(entry, was, now)...)
		} else {
			differences = append(differences, difference{path: entry, problem: fmt.Sprintf("was %s, and is now %s", show(was), show(now))})
		}
	}
	return differences
}

// permutation returns the place in b of each item of a, or nil if one is missing.
func permutation(a, b reflect.Value) (places []int) {
next:
	for i := range a.Len() {
		for j := range b.Len() {
			if !slices.Contains(places, j) && equal(a.Index(i), b.Index(j)) {
				places = append(places, j)
				continue next
			}
		}
		return nil
	}
	return places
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

func show(value reflect.Value) string {
	if !value.IsValid() {
		return "unset"
	}
	text, err := json.Marshal(value.Interface())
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
