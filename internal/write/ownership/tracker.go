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
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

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

// NewTracker returns a tracker. types must know every version, served or not.
func NewTracker(k *kind.Kind, types managedfields.TypeConverter) (*Tracker, error) {
	t := &Tracker{kind: k, empty: map[string]*typed.TypedValue{}}
	for _, version := range k.VersionNames() {
		view := k.NewView(version)
		view.GetObjectKind().SetGroupVersionKind(k.GroupVersion(version).WithKind(k.Name))
		empty, err := types.ObjectToTyped(view)
		if err != nil {
			return nil, fmt.Errorf("the OpenAPI model of %s at %s does not fit its Go type, so run the generators again: %w", k.Name, version, err)
		}
		t.empty[version] = empty
	}
	return t, nil
}

// Update returns the entries that follow from a write other than an apply.
// old is nil on create.
func (t *Tracker) Update(old, obj kind.Object, entries []metav1.ManagedFieldsEntry, actor Actor) ([]metav1.ManagedFieldsEntry, error) {
	if old != nil && len(entries) == 0 {
		// Its owners were cleared on purpose; the next apply resumes tracking.
		return nil, nil
	}
	l, err := t.openLedger(entries)
	if err != nil {
		return nil, err
	}
	if err := l.recordUpdate(newChange(t.snapshot(old), t.snapshot(obj)), actor); err != nil {
		return nil, err
	}
	return l.close()
}

// Compare returns the differences between two views at one version. A nil view
// stands for an empty one.
func (t *Tracker) Compare(before, after kind.Object, version string) (*typed.Comparison, error) {
	left, err := t.typedView(before, version)
	if err != nil {
		return nil, err
	}
	right, err := t.typedView(after, version)
	if err != nil {
		return nil, err
	}
	return left.Compare(right)
}

// Without returns a view with some fields removed.
func (t *Tracker) Without(view kind.Object, version string, fields *fieldpath.Set) (kind.Object, error) {
	tv, err := t.typedView(view, version)
	if err != nil {
		return nil, err
	}
	return t.structured(tv.RemoveItems(fields), version)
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

func (t *Tracker) typedView(view kind.Object, version string) (*typed.TypedValue, error) {
	empty := t.empty[version]
	if view == nil {
		return empty, nil
	}
	view = kind.ShallowCopy(view)
	view.SetManagedFields(nil)
	reflected, err := value.NewValueReflect(view)
	if err != nil {
		return nil, err
	}
	//nolint:staticcheck // A Go struct fits its own schema, and checking again costs a walk per write.
	return typed.AsTypedUnvalidated(reflected, empty.Schema(), empty.TypeRef()), nil
}

// structured turns a merged or pruned value into its version's Go type. It goes
// through JSON, as the unstructured converter lets large numbers wrap around.
func (t *Tracker) structured(tv *typed.TypedValue, version string) (kind.Object, error) {
	view := t.kind.NewView(version)
	encoded, err := value.ToJSON(tv.AsValue())
	if err != nil {
		return nil, err
	}
	return view, kjson.UnmarshalCaseSensitivePreserveInts(encoded, view)
}

// snapshot is one state of an object, converted to each version when first needed.
type snapshot struct {
	tracker *Tracker
	// hub is nil for an object that does not exist yet.
	hub   kind.Object
	views map[string]*typed.TypedValue
}

func (t *Tracker) snapshot(hub kind.Object) *snapshot {
	return &snapshot{tracker: t, hub: hub, views: map[string]*typed.TypedValue{}}
}

func (s *snapshot) at(version string) (tv *typed.TypedValue, err error) {
	if tv, ok := s.views[version]; ok {
		return tv, nil
	}
	var view kind.Object
	if s.hub != nil {
		if view, err = s.tracker.kind.Visible(s.hub, version); err != nil {
			return nil, err
		}
	}
	if tv, err = s.tracker.typedView(view, version); err == nil {
		s.views[version] = tv
	}
	return tv, err
}

// change is the step from one state to another, as each version sees it.
type change struct {
	before, after *snapshot
	seen          map[string]*typed.Comparison
}

func newChange(before, after *snapshot) *change {
	return &change{before: before, after: after, seen: map[string]*typed.Comparison{}}
}

func (c *change) at(version string) (*typed.Comparison, error) {
	if comparison, ok := c.seen[version]; ok {
		return comparison, nil
	}
	before, err := c.before.at(version)
	if err != nil {
		return nil, err
	}
	after, err := c.after.at(version)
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
