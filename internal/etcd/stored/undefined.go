package stored

import (
	"regexp"
	"slices"

	"github.com/strata/strata/internal/kind"
)

var listIndex = regexp.MustCompile(`\[\d+\]`)

// ForAllItems replaces the positions in a path by [*].
func ForAllItems(path string) string { return listIndex.ReplaceAllString(path, "[*]") }

// Undefined names all that an object holds and no version has: its unknown
// fields, and those that it carries for a version that is gone. The names are
// the same for every item of a list. It also returns the hub without them.
func (f Format) Undefined(o Object) (fields []string, without kind.Object, err error) {
	retired, without, err := f.kind.Retired(o.Hub)
	for _, field := range slices.Concat(o.UnknownFields, retired) {
		fields = append(fields, ForAllItems(field))
	}
	slices.Sort(fields)
	return slices.Compact(fields), without, err
}
