// Package treediff compares two JSON values, as encoding/json or an unstructured
// object holds them, and names the innermost fields at which they differ.
package treediff

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"

	"github.com/strata/strata/internal/support/jsontree"
)

// Change is what happened to a field.
type Change string

// A field is Removed or Added as a whole: what lies beneath it is not named again.
const (
	Removed   Change = "removed"
	Added     Change = "added"
	Changed   Change = "changed"
	Reordered Change = "reordered"
)

// Difference is one change to one field.
type Difference struct {
	Change Change
	// Path is safe to print, as in spec.ports[0].name or metadata.labels["a.b/c"].
	// It counts list items as they were before, and added ones as they are after.
	Path          string
	Before, After any
}

// Options says what counts as a difference. The zero value compares exactly.
type Options struct {
	// NullIsAbsent takes a null field for one that is not there.
	NullIsAbsent bool
	// SameItem, if set, finds each item of a list again wherever it has moved, so
	// that one removal does not make all later items look changed. Without it, and
	// for items that it does not find, those at the same index are compared.
	SameItem func(before, after any) bool
}

// Compare returns the exact differences, with the fields of each object in order of name.
func Compare(before, after any) []Difference { return Options{}.Compare("", before, after) }

// Compare returns the differences between two values that lie at path.
func (o Options) Compare(path string, before, after any) []Difference {
	switch was := before.(type) {
	case map[string]any:
		if now, ok := after.(map[string]any); ok {
			return o.compareObjects(path, was, now)
		}
	case []any:
		if now, ok := after.([]any); ok {
			return o.compareLists(path, was, now)
		}
	}
	switch {
	case reflect.DeepEqual(before, after):
		return nil
	case o.NullIsAbsent && after == nil:
		return []Difference{{Removed, path, before, nil}}
	case o.NullIsAbsent && before == nil:
		return []Difference{{Added, path, nil, after}}
	}
	return []Difference{{Changed, path, before, after}}
}

func (o Options) compareObjects(path string, before, after map[string]any) (differences []Difference) {
	for _, name := range jsontree.Names(before, after) {
		was, wasThere := before[name]
		now, isThere := after[name]
		switch {
		case wasThere == isThere || o.NullIsAbsent:
			differences = append(differences, o.Compare(Child(path, name), was, now)...)
		case wasThere:
			differences = append(differences, Difference{Removed, Child(path, name), was, nil})
		default:
			differences = append(differences, Difference{Added, Child(path, name), nil, now})
		}
	}
	return differences
}

func (o Options) compareLists(path string, before, after []any) (differences []Difference) {
	places, taken := o.findItems(before, after)
	var order []int
	for i, place := range places {
		if place >= 0 {
			order = append(order, place)
		} else if i < len(after) && !taken[i] {
			place, taken[i] = i, true
		}
		if place < 0 {
			differences = append(differences, Difference{Removed, Item(path, i), before[i], nil})
		} else {
			differences = append(differences, o.Compare(Item(path, i), before[i], after[place])...)
		}
	}
	for i := range after {
		if !taken[i] {
			differences = append(differences, Difference{Added, Item(path, i), nil, after[i]})
		}
	}
	if !slices.IsSorted(order) {
		differences = append(differences, Difference{Reordered, path, before, after})
	}
	return differences
}

// findItems returns the place in after of each item of before, or -1. In a list
// that kept its length, an item that matches where it was stays there.
func (o Options) findItems(before, after []any) (places []int, taken []bool) {
	places, taken = slices.Repeat([]int{-1}, len(before)), make([]bool, len(after))
	if o.SameItem == nil {
		return places, taken
	}
	for i := range before {
		if len(before) == len(after) && o.SameItem(before[i], after[i]) {
			places[i], taken[i] = i, true
		}
	}
	for i := range before {
		for j := 0; j < len(after) && places[i] < 0; j++ {
			if !taken[j] && o.SameItem(before[i], after[j]) {
				places[i], taken[j] = j, true
			}
		}
	}
	return places, taken
}

// Only returns the differences that are one of the given changes.
func Only(differences []Difference, changes ...Change) []Difference {
	return slices.DeleteFunc(slices.Clone(differences), func(d Difference) bool { return !slices.Contains(changes, d.Change) })
}

// Paths returns the path of each difference.
func Paths(differences []Difference) (paths []string) {
	for _, d := range differences {
		paths = append(paths, d.Path)
	}
	return paths
}

var plainName = regexp.MustCompile(`^[\w-]+$`)

// Child returns the path of a field of the object at path.
func Child(path, name string) string {
	switch {
	case !plainName.MatchString(name):
		return fmt.Sprintf("%s[%q]", path, name)
	case path == "":
		return name
	}
	return path + "." + name
}

// Item returns the path of an item of the list at path.
func Item(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }
