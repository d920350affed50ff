package ownership

import (
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/jsontree"
)

// change is the step from one state to another, as each version sees it.
type change struct {
	kind          *kind.Kind
	before, after *kind.Views
	seen          map[string]*typed.Comparison
}

func newChange(k *kind.Kind, before, after *kind.Views) *change {
	return &change{kind: k, before: before, after: after, seen: map[string]*typed.Comparison{}}
}

// at compares the two views, leaving out what nobody can own.
func (c *change) at(version string) (*typed.Comparison, error) {
	if seen, ok := c.seen[version]; ok {
		return seen, nil
	}
	before, err := c.before.Typed(version)
	if err != nil {
		return nil, err
	}
	after, err := c.after.Typed(version)
	if err != nil {
		return nil, err
	}
	// A write usually changes little, and structured-merge-diff is slow to find that a field has not changed.
	was, is := jsontree.WithoutCommon(fieldsOf(before), fieldsOf(after))
	seen, err := withFields(before, was).Compare(withFields(after, is))
	if err != nil {
		return nil, err
	}
	c.seen[version] = &typed.Comparison{Added: seen.Added.Difference(unowned), Modified: seen.Modified.Difference(unowned), Removed: seen.Removed.Difference(unowned)}
	return c.seen[version], nil
}

func fieldsOf(view *typed.TypedValue) map[string]any {
	fields, _ := view.AsValue().Unstructured().(map[string]any)
	return fields
}

// withFields returns a value of the same type as view.
func withFields(view *typed.TypedValue, fields map[string]any) *typed.TypedValue {
	//nolint:staticcheck // The fields come from a view, and what uses them reports a misfit itself.
	return typed.AsTypedUnvalidated(value.NewValueInterface(fields), view.Schema(), view.TypeRef())
}
