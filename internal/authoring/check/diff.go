package check

import (
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/jsontree"
	"github.com/strata/strata/internal/support/treediff"
)

// differences are harms to fields. An added field is no harm. Values are never
// printed, as they may be secret.
type differences []treediff.Difference

func (ds differences) paths(what treediff.Change) []string {
	return treediff.Paths(treediff.Only(ds, what))
}

// outside returns the differences that lie neither at nor beneath path.
func (ds differences) outside(path string) differences {
	return slices.DeleteFunc(ds, func(d treediff.Difference) bool { return objectpath.Within(d.Path, path) })
}

func (ds differences) err() error {
	var parts []string
	add := func(verb string, what treediff.Change) {
		if paths := ds.paths(what); len(paths) > 0 {
			parts = append(parts, verb+" "+strings.Join(paths, ", "))
		}
	}
	add("lost", treediff.Removed)
	add("changed", treediff.Changed)
	add("reordered", treediff.Reordered)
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
func compare(path string, before, after any) (ds differences) {
	options := treediff.Options{NullIsAbsent: true, SameItem: func(a, b any) bool { return len(compare("", a, b)) == 0 }}
	for _, d := range options.Compare(path, before, after) {
		switch fields, _ := d.Before.(map[string]any); {
		case d.Change == treediff.Added, d.Change == treediff.Removed && reflect.DeepEqual(d.Before, []any{}):
		// Each field of a lost object is named, unless the object is a list's item.
		case d.Change == treediff.Removed && len(fields) > 0 && !endsInIndex.MatchString(d.Path):
			ds = append(ds, compare(d.Path, fields, map[string]any{})...)
		default:
			ds = append(ds, d)
		}
	}
	return ds
}

var endsInIndex = regexp.MustCompile(`\[\d+\]$`)

// missing returns the fields that were sent with a value and are absent from
// what was kept. It minds neither the spelling of values nor the order of lists.
func missing(path string, sent, kept any) (ds differences) {
	options := treediff.Options{NullIsAbsent: true, SameItem: func(a, b any) bool { return len(missing("", a, b)) == 0 }}
	for _, d := range treediff.Only(options.Compare(path, sent, kept), treediff.Removed, treediff.Changed) {
		switch was := d.Before.(type) {
		case map[string]any:
			ds = append(ds, missing(d.Path, was, map[string]any{})...)
		case []any:
			ds = append(ds, missing(d.Path, was, []any{})...)
		default:
			if d.Change == treediff.Removed && !jsontree.IsZero(was) {
				ds = append(ds, d)
			}
		}
	}
	return ds
}
