package schemacheck

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/support/jsontree"
)

// WithoutOldErrors is for validation that is written in Go. It takes from errs, which are about
// content, each one that oldErrs has about the same value of old, wherever its list item has moved.
func WithoutOldErrors(errs, oldErrs field.ErrorList, content, old map[string]any) field.ErrorList {
	describe := func(path string, err *field.Error) string {
		if err.Type == field.ErrorTypeTooMany {
			// The count may fall.
			return fmt.Sprint(path, "\x00", err.Type, "\x00", err.Detail)
		}
		return path + "\x00" + err.ErrorBody()
	}
	known := map[string]int{}
	for _, err := range oldErrs {
		known[describe(err.Field, err)]++
	}
	pairs := map[string][]int{}
	return slices.DeleteFunc(errs, func(err *field.Error) bool {
		path, value, was, ok := traceBack(err.Field, content, old, pairs)
		stays := sameContainer(value, was) || jsontree.Equal(value, was)
		if !ok || !stays || err.Type == field.ErrorTypeTooMany && jsontree.Len(value) > jsontree.Len(was) {
			return false
		}
		id := describe(path, err)
		known[id]--
		return known[id] >= 0
	})
}

var pathSegment = regexp.MustCompile(`\[[^\]]*\]|\.?[^.\[]+`)

// traceBack returns the path that a field had in the old object, with its new and its old value.
// It reports false for a field of a new list item. pairs remembers the lists that it has paired.
func traceBack(path string, value, old any, pairs map[string][]int) (oldPath string, _, _ any, ok bool) {
	for _, segment := range pathSegment.FindAllString(path, -1) {
		name := strings.Trim(strings.TrimPrefix(segment, "."), "[]")
		items, _ := value.([]any)
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(items) {
			oldItems, _ := old.([]any)
			if pairs[oldPath] == nil {
				pairs[oldPath] = pairItems(items, oldItems, nil)
			}
			j := pairs[oldPath][i]
			if j == unpaired {
				return "", nil, nil, false
			}
			value, old, segment = items[i], oldItems[j], fmt.Sprintf("[%d]", j)
		} else {
			fields, _ := value.(map[string]any)
			oldFields, _ := old.(map[string]any)
			value, old = fields[name], oldFields[name]
		}
		oldPath += segment
	}
	return oldPath, value, old, true
}
