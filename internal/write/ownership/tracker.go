// Package ownership keeps metadata.managedFields, and runs server-side apply,
// for a kind whose versions show different fields.
//
// The field manager of k8s.io/apiserver converts half-pruned objects from one
// manager's version to the next, and takes a carrier for an ordinary annotation.
// That brings pruned fields back and strips hidden fields of their owners. Here
// the whole object is settled first, and each manager is then judged by what
// changed in its own version's view, which never includes a carrier. Merging,
// comparing and field sets are those of structured-merge-diff.
package ownership

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/kind"
)

// Tracker tracks the field ownership of one kind.
type Tracker struct {
	kind *kind.Kind
	// empty holds an empty object of each version, which also gives its schema.
	empty map[string]*typed.TypedValue
}

// Actor is the maker of a write.
type Actor struct {
	Manager, Version, Subresource string
}

// NewTracker returns a tracker.
func NewTracker(k *kind.Kind) (t *Tracker, err error) {
	t = &Tracker{kind: k, empty: map[string]*typed.TypedValue{}}
	for _, version := range k.VersionNames() {
		if t.empty[version], err = k.Empty(version); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Update returns the entries that follow from a write other than an apply.
// old has no hub on create.
func (t *Tracker) Update(old, obj *kind.Views, entries []metav1.ManagedFieldsEntry, actor Actor) ([]metav1.ManagedFieldsEntry, error) {
	if old.Hub != nil && len(entries) == 0 {
		// Its owners were cleared on purpose; the next apply resumes tracking.
		return nil, nil
	}
	l, err := t.openLedger(entries)
	if err != nil {
		return nil, err
	}
	if err := l.recordUpdate(newChange(old, obj), actor); err != nil {
		return nil, err
	}
	return l.close()
}

func (t *Tracker) richer(version, than string) bool {
	names := t.kind.VersionNames()
	return slices.Index(names, version) < slices.Index(names, than)
}

// schemaAt returns nil if the version has no such field.
func (t *Tracker) schemaAt(version string, path fieldpath.Path) *spec.Schema {
	var dotted strings.Builder
	for _, step := range path {
		if step.FieldName == nil {
			dotted.WriteString("[0]")
		} else {
			dotted.WriteString("." + *step.FieldName)
		}
	}
	return t.kind.Schema(version, dotted.String())
}

// change is the step from one state to another, as each version sees it.
type change struct {
	before, after *kind.Views
	seen          map[string]*typed.Comparison
}

func newChange(before, after *kind.Views) *change {
	return &change{before: before, after: after, seen: map[string]*typed.Comparison{}}
}

func (c *change) at(version string) (*typed.Comparison, error) {
	if comparison, ok := c.seen[version]; ok {
		return comparison, nil
	}
	before, err := c.before.Typed(version)
	if err != nil {
		return nil, err
	}
	after, err := c.after.Typed(version)
	if err != nil {
		return nil, err
	}
	comparison, err := before.Compare(after)
	if err != nil {
		return nil, err
	}
	comparison.Added = comparison.Added.Difference(unowned)
	comparison.Modified = comparison.Modified.Difference(unowned)
	comparison.Removed = comparison.Removed.Difference(unowned)
	c.seen[version] = comparison
	return comparison, nil
}
