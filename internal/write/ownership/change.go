package ownership

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/kind"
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

// at compares the two views as they would be stored, leaving out what nobody can own.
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
	seen, err := before.Compare(after)
	if err == nil && mayDifferInSpelling(after, seen) {
		seen, err = c.compareAsStored(version)
	}
	if err != nil {
		return nil, err
	}
	c.seen[version] = &typed.Comparison{Added: seen.Added.Difference(unowned), Modified: seen.Modified.Difference(unowned), Removed: seen.Removed.Difference(unowned)}
	return c.seen[version], nil
}

// mayDifferInSpelling reports whether something other than a scalar has changed.
// A Go struct tells 0.5 from 500m inside a list, and an empty map from none,
// while its JSON does not.
func mayDifferInSpelling(after *typed.TypedValue, seen *typed.Comparison) bool {
	return anyLeaf(seen.Modified, after.Schema(), after.TypeRef(), isComposite) || anyLeaf(seen.Added, after.Schema(), after.TypeRef(), isGranular)
}

func isComposite(atom schema.Atom) bool { return atom.Scalar == nil }

// isGranular is true of the types that have fields of their own, and so are empty if they are a leaf.
func isGranular(atom schema.Atom) bool {
	return isComposite(atom) && (atom.Map != nil && atom.Map.ElementRelationship != schema.Atomic || atom.List != nil && atom.List.ElementRelationship != schema.Atomic)
}

// anyLeaf reports whether a leaf of set has a type that passes a test.
func anyLeaf(set *fieldpath.Set, types *schema.Schema, ref schema.TypeRef, test func(schema.Atom) bool) (found bool) {
	atom, _ := types.Resolve(ref)
	typeOf := func(step fieldpath.PathElement) schema.TypeRef {
		switch {
		case step.FieldName != nil && atom.Map != nil:
			if named, ok := atom.FindField(*step.FieldName); ok {
				return named.Type
			}
			return atom.Map.ElementType
		case atom.List != nil:
			return atom.List.ElementType
		}
		return schema.TypeRef{}
	}
	set.Members.Iterate(func(step fieldpath.PathElement) {
		if _, hasChildren := set.Children.Get(step); !hasChildren && !found {
			leaf, _ := types.Resolve(typeOf(step))
			found = test(leaf)
		}
	})
	set.Children.Iterate(func(step fieldpath.PathElement) {
		found = found || anyLeaf(set.WithPrefix(step), types, typeOf(step), test)
	})
	return found
}

func (c *change) compareAsStored(version string) (*typed.Comparison, error) {
	before, err := c.before.Visible(version)
	if err != nil {
		return nil, err
	}
	after, err := c.after.Visible(version)
	if err != nil {
		return nil, err
	}
	return c.kind.Compare(asStored(c.kind, before, version), asStored(c.kind, after, version), version)
}

// asStored returns a view as it would come back from its JSON. One that would
// not come back stays as it is, for the write's own check to refuse.
func asStored(k *kind.Kind, view kind.Object, version string) kind.Object {
	if view == nil {
		return nil
	}
	content, err := k.Typed(view, version)
	if err != nil {
		return view
	}
	stored, err := k.FromTyped(content, version)
	if err != nil {
		return view
	}
	return stored
}
