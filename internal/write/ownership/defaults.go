package ownership

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind/fieldtree"
)

// A pruned field gets the default of the version that is being applied, wherever it was pruned.
// Say that A applied {retries: 9} at v1, and now applies {} at v2, whose default is 5:
//
//	v1's default is 1   pruning at v1 gives 1; defaultsAt finds that, so it is removed again at v2 and becomes 5
//	v1 has no default   v2 shows 5 and v1 nothing; affirmDefaults makes 5 a value, which both show

// defaultsAt returns the fields of a version that hold nothing but another version's default.
func defaultsAt(version string, defaulted, twin *fieldtree.Object) (*fieldpath.Set, error) {
	if defaulted == twin {
		return fieldpath.NewSet(), nil
	}
	view, err := defaulted.Tree(version)
	if err != nil {
		return nil, err
	}
	seen, err := newChange(twin.Kind, twin.Views, defaulted.Views).at(version)
	if err != nil {
		return nil, err
	}
	// A string or a list may be made up of several fields, of which only one is a default.
	whole := fieldtree.Only(view.In(seen.Modified), func(f *fieldtree.Field) bool {
		_, isText := f.Value.(string)
		return !isText && !f.IsComposite() || fieldtree.IsSet(defaulted.SchemaAt(version, f.Path).Default)
	})
	return seen.Added.Union(fieldtree.PathsOf(whole)), nil
}

// affirmDefaults takes the object after pruning at other versions. Where the next
// version now shows its default for a pruned field, it makes that the field's value.
// Every version then shows it, as it does if the field is pruned at next itself.
func (p *pruning) affirmDefaults(base *fieldtree.Object) (*fieldtree.Object, error) {
	if base == p.live {
		return base, nil
	}
	view, err := base.Tree(p.next)
	if err != nil {
		return nil, err
	}
	defaults := fieldtree.Only(view.Fields, func(f *fieldtree.Field) bool { return f.Role == fieldtree.RoleValue && base.IsDefault(p.next, f) })
	if len(defaults) == 0 {
		return base, nil
	}
	pruned, err := p.prunedElsewhere(fieldtree.PathsOf(defaults))
	if err != nil || pruned.Empty() {
		return base, err
	}
	others := map[*fieldtree.Field]any{}
	for _, f := range view.Fields {
		if f.Role != fieldtree.RoleKey && !pruned.Has(f.Path) && !hasMemberIn(pruned, f.Path) {
			others[f] = nil
		}
	}
	stated, _ := view.Edited(others).AsValue().Unstructured().(map[string]any)
	hub, err := base.Kind.Affirm(base.Hub, p.next, stated)
	return fieldtree.Of(base.Kind, base.Kind.Views(hub)), err
}

// prunedElsewhere takes the fields of the next version that have their default after
// pruning. It returns those that had another value, or that another version's removal names.
func (p *pruning) prunedElsewhere(defaults *fieldpath.Set) (*fieldpath.Set, error) {
	view, err := p.live.Tree(p.next)
	if err != nil {
		return nil, err
	}
	fields := view.In(defaults)
	unchanged := fieldtree.Only(fields, func(f *fieldtree.Field) bool { return p.live.IsDefault(p.next, f) })
	pruned := fieldtree.Except(fields, unchanged)
	for version, removed := range p.removed {
		if version == p.next || len(unchanged) == 0 {
			continue
		}
		removal, err := p.live.Holder(p.next, fieldtree.Holding{Version: version, Owned: removed.fields, Applied: removed.fields})
		if err != nil {
			return nil, err
		}
		pruned = append(pruned, removal.Values(unchanged)...)
	}
	return fieldtree.PathsOf(pruned), nil
}
