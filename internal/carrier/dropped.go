package carrier

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/support/multiset"
)

// Dropped names the hidden fields that the carriers of before hold and those of
// after do not, in either format. A carrier that cannot be read holds none.
func Dropped(before, after metav1.Object, group string) []string {
	var dropped []string
	for _, key := range Keys(group) {
		was, is := before.GetAnnotations()[key], after.GetAnnotations()[key]
		if was == is || was == "" {
			continue
		}
		if derived, err := decodeDerived(was); err == nil {
			remaining, _ := DecodeDerived(key, is)
			dropped = append(dropped, droppedValues(derived.hiddenValues(), remaining.hiddenValues())...)
			continue
		}
		remaining := fieldsOf[json.RawMessage](is)
		for name := range fieldsOf[json.RawMessage](was) {
			if _, ok := remaining[name]; !ok && !strings.HasPrefix(name, "_") {
				dropped = append(dropped, name)
			}
		}
	}
	slices.Sort(dropped)
	return slices.Compact(dropped)
}

func (d Derived) hiddenValues() []hiddenValue {
	var found []hiddenValue
	for _, section := range d.Sections() {
		found = section.Patch.hiddenValues(hiddenValue{}, found)
	}
	return found
}

// droppedValues finds each value again in the same item, or else in any item, as
// an edit changes an item's ID and a move changes its position.
func droppedValues(was, is []hiddenValue) []string {
	for _, place := range []func(hiddenValue) string{
		func(h hiddenValue) string { return h.byID + Digest(h.value) },
		func(h hiddenValue) string { return h.pattern + Digest(h.value) },
		func(h hiddenValue) string {
			if h.isPartlyShown {
				// An edit to the part that shows changes the text, and leaves the rest in it.
				return h.pattern
			}
			return h.pattern + Digest(h.value)
		},
	} {
		was, is = multiset.Subtract(was, is, place), multiset.Subtract(is, was, place)
	}
	names := make([]string, len(was))
	for i, hidden := range was {
		names[i] = withoutDot(hidden.path)
	}
	return names
}

// Fields names the hidden fields that a carrier holds, in either format, sorted.
// Spellings are not among them, and a carrier that cannot be read holds none.
func Fields(value string) []string {
	if derived, err := decodeDerived(value); err == nil {
		return HiddenFields(derived.Sections()...)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fieldsOf[json.RawMessage](value))), func(name string) bool { return strings.HasPrefix(name, "_") })
}

// SameHidden reports whether two views' carriers hold the same hidden values in the same places.
// They may differ in how other versions spell what the views show, and in what they only keep.
func SameHidden(a, b metav1.Object, group string) bool {
	return !slices.ContainsFunc(Keys(group), func(key string) bool {
		left, right := a.GetAnnotations()[key], b.GetAnnotations()[key]
		return left != right && !slices.Equal(placedValues(left), placedValues(right))
	})
}

func placedValues(value string) (placed []string) {
	derived, _ := DecodeDerived("", value)
	derived.Kept = nil
	for _, hidden := range derived.hiddenValues() {
		placed = append(placed, hidden.path+"="+Digest(hidden.value))
	}
	return placed
}

// DroppedValues names the hidden values that the patch before holds and after does not. Either may be nil.
func DroppedValues(before, after *Patch) []string {
	var values [2][]hiddenValue
	for i, p := range []*Patch{before, after} {
		if p != nil {
			values[i] = p.hiddenValues(hiddenValue{}, nil)
		}
	}
	return droppedValues(values[0], values[1])
}
