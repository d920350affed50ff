package check

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// harm is what happened to a field.
type harm string

const (
	lost      harm = "lost"
	changed   harm = "changed"
	reordered harm = "reordered"
)

// difference is one harm to one field. An added field is no harm.
type difference struct {
	what harm
	path string
	// was and now are set for a changed value. They are never printed, as they may be secret.
	was, now any
}

type differences []difference

func (ds differences) paths(what harm) (paths []string) {
	for _, d := range ds {
		if d.what == what {
			paths = append(paths, d.path)
		}
	}
	return paths
}

// outside returns the differences that lie neither at nor beneath path.
func (ds differences) outside(path string) differences {
	return slices.DeleteFunc(ds, func(d difference) bool {
		rest, ok := strings.CutPrefix(d.path, path)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

func (ds differences) err() error {
	var parts []string
	for _, what := range []harm{lost, changed, reordered} {
		if paths := ds.paths(what); len(paths) > 0 {
			parts = append(parts, string(what)+" "+strings.Join(paths, ", "))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return errors.New(strings.Join(parts, "; "))
}

// compareObjects leaves out the metadata that every write moves.
func compareObjects(before, after *unstructured.Unstructured) differences {
	return compare("", before.Object, after.Object).
		outside("metadata.resourceVersion").outside("metadata.generation").outside("metadata.managedFields")
}

// compare returns what one JSON value has and the next does not.
func compare(path string, before, after any) differences {
	switch was := before.(type) {
	case nil:
		return nil
	case map[string]any:
		if now, ok := after.(map[string]any); ok || after == nil && len(was) > 0 {
			var ds differences
			for _, key := range slices.Sorted(maps.Keys(was)) {
				ds = append(ds, compare(child(path, key), was[key], now[key])...)
			}
			return ds
		}
	case []any:
		if now, ok := after.([]any); ok || after == nil && len(was) == 0 {
			return compareLists(path, was, now)
		}
	}
	if after == nil {
		return differences{{what: lost, path: path}}
	}
	if !reflect.DeepEqual(before, after) {
		return differences{{what: changed, path: path, was: before, now: after}}
	}
	return nil
}

// compareLists finds each item again, so that one loss does not make all later items look changed.
func compareLists(path string, before, after []any) (ds differences) {
	places, taken := pair(before, after, func(a, b any) bool { return len(compare("", a, b)) == 0 })
	var order []int
	for i, place := range places {
		item := fmt.Sprintf("%s[%d]", path, i)
		switch {
		case place >= 0:
			order = append(order, place)
		case len(before) == len(after) && !taken[i]:
			ds = append(ds, compare(item, before[i], after[i])...)
		default:
			ds = append(ds, difference{what: lost, path: item})
		}
	}
	if !slices.IsSorted(order) {
		ds = append(ds, difference{what: reordered, path: path})
	}
	return ds
}

// pair returns the place in after of each item of before, or -1. An item that
// matches where it was stays there.
func pair(before, after []any, matches func(a, b any) bool) (places []int, taken []bool) {
	places, taken = slices.Repeat([]int{-1}, len(before)), make([]bool, len(after))
	for i := range before {
		if len(before) == len(after) && matches(before[i], after[i]) {
			places[i], taken[i] = i, true
		}
	}
	for i := range before {
		for j := 0; j < len(after) && places[i] < 0; j++ {
			if !taken[j] && matches(before[i], after[j]) {
				places[i], taken[j] = j, true
			}
		}
	}
	return places, taken
}

// missing returns the fields that were sent with a value and are absent from
// what was kept. It minds neither the spelling of values nor the order of lists.
func missing(path string, sent, kept any) (ds differences) {
	if isEmpty(sent) {
		return nil
	}
	switch fields := sent.(type) {
	case map[string]any:
		keptFields, _ := kept.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			ds = append(ds, missing(child(path, key), fields[key], keptFields[key])...)
		}
	case []any:
		keptItems, _ := kept.([]any)
		places, taken := pair(fields, keptItems, func(a, b any) bool { return len(missing("", a, b)) == 0 })
		for i, place := range places {
			var counterpart any
			if i < len(keptItems) && !taken[i] {
				counterpart = keptItems[i]
			}
			if place < 0 {
				ds = append(ds, missing(fmt.Sprintf("%s[%d]", path, i), fields[i], counterpart)...)
			}
		}
	default:
		if kept == nil {
			ds = differences{{what: lost, path: path}}
		}
	}
	return ds
}

// isEmpty reports whether a server may leave out a JSON value without changing the meaning.
func isEmpty(value any) bool {
	switch v := value.(type) {
	case nil:
		return true
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	default:
		return reflect.ValueOf(v).IsZero()
	}
}

var plainKey = regexp.MustCompile(`^[\w-]+$`)

func child(path, key string) string {
	switch {
	case !plainKey.MatchString(key):
		return fmt.Sprintf("%s[%q]", path, key)
	case path == "":
		return key
	default:
		return path + "." + key
	}
}
