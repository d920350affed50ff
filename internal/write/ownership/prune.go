package ownership

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/fieldtree"
)

// Pruning first decides what goes (decide.go and parts.go), and then removes it, each field at the
// version that names it. Say that only v1 has debug, and that A applied {size: 1, debug: true} there.
// A now applies {replicas: 1} at v2, where replicas is v1's size:
//
//	planPruning   size stays, as A now states it at v2; removed is {v1: [debug]}
//	run           writes the view at v1 without debug, and returns the result at v2 to merge into

// pruning is the decision on what an applier gives up. It is taken on the live
// object alone, so no half-pruned object has a say in it.
type pruning struct {
	live *fieldtree.Object
	// last is the version of the applier's last apply, and next that of this one.
	last, next string
	// others is what the other managers own, by version, and claim what the applier now states.
	others []fieldtree.Holding
	claim  fieldtree.Holding

	// removed has the fields that go, by the version that names them.
	removed map[string]removal
	// trimmed has what goes from within atomic values at last, by its paths in the detailed tree.
	trimmed removal
	// spared are the items, at last, that stay only for a field in them.
	spared []*fieldtree.Field
}

// removal is what goes at one version. Its zero value removes nothing.
type removal struct {
	fields *fieldpath.Set
	// emptied are the lists that stay although all their items go.
	emptied *fieldpath.Set
}

func (r removal) with(other removal) removal {
	if r.fields == nil {
		return other
	}
	return removal{fields: r.fields.Union(other.fields), emptied: r.emptied.Union(other.emptied)}
}

// from returns a view without the fields.
func (r removal) from(view *fieldtree.Tree) *typed.TypedValue {
	replacements := map[*fieldtree.Field]any{}
	for _, f := range view.Fields {
		if r.fields.Has(f.Path) {
			replacements[f] = nil
		} else if r.emptied.Has(f.Path) {
			replacements[f] = []any{}
		}
	}
	return view.Edited(replacements)
}

func planPruning(live *fieldtree.Object, l *ledger, applier *entry, claim fieldtree.Holding) (*pruning, error) {
	p := &pruning{live: live, last: applier.version, next: claim.Version, claim: claim, removed: map[string]removal{}}
	if applier.fields.Empty() || p.last == p.next && applier.fields.Difference(claim.Owned).Empty() {
		return p, nil
	}
	p.others = l.holdings(applier)
	d, err := p.decide(p.last, applier.fields)
	if err != nil {
		return nil, err
	}
	if p.last == p.next {
		p.spared = p.withoutOwner(fieldtree.Only(fieldtree.WithRole(d.fields, fieldtree.RoleItem), func(f *fieldtree.Field) bool { return d.heldBy[f] != nil }))
	}
	return p, p.decideOnParts(d)
}

func (p *pruning) removesAnything() bool { return len(p.removed) > 0 || p.trimmed.fields != nil }

// withoutOwner returns the items that no other manager owns, either as an item with the same key or as
// a map's entry. Only those get a warning when they stay, as an item with another owner is expected to.
func (p *pruning) withoutOwner(items []*fieldtree.Field) []*fieldtree.Field {
	if len(items) == 0 {
		return nil
	}
	identity := func(path fieldpath.Path) string {
		step := path[len(path)-1]
		if step.Key != nil && len(*step.Key) == 1 {
			return fmt.Sprint(".", (*step.Key)[0].Value.Unstructured())
		}
		return step.String()
	}
	owned := map[string]bool{}
	for _, h := range p.others {
		for path := range h.Owned.All() {
			owned[identity(path)] = true
		}
	}
	return fieldtree.Only(items, func(f *fieldtree.Field) bool { return !owned[identity(f.Path)] })
}

// pruned is an object without the fields that its applier gave up.
type pruned struct {
	// start is the view to merge the new configuration into.
	start *typed.TypedValue
	// base holds what start cannot show.
	base *fieldtree.Object
}

// run removes the fields. Those that have a default get the next version's, if it shows them.
func (p *pruning) run() (result pruned, err error) {
	base, undefaulted := p.live, p.live
	if p.trimmed.fields != nil {
		detail := p.live.InDetail()
		if base, undefaulted, err = pruneBoth(detail, detail, p.last, p.trimmed); err != nil {
			return pruned{}, err
		}
	}
	for _, version := range slices.Sorted(maps.Keys(p.removed)) {
		if version == p.next {
			continue
		}
		if base, undefaulted, err = pruneBoth(base, undefaulted, version, p.removed[version]); err != nil {
			return pruned{}, err
		}
	}
	if !p.removesAnything() {
		start, err := base.Typed(p.next)
		return pruned{start: start, base: base}, err
	}
	view, err := base.Tree(p.next)
	if err != nil {
		return pruned{}, err
	}
	defaults, err := defaultsAt(p.next, base, undefaulted)
	if err != nil {
		return pruned{}, err
	}
	result.start = p.removed[p.next].with(removal{fields: defaults, emptied: fieldpath.NewSet()}).from(view)
	result.base, err = p.affirmDefaults(base)
	return result, err
}

// pruneBoth removes fields from two states of the object. The first then gets the version's defaults,
// and its twin does not, so that defaultsAt can tell them apart. They are one state until a default applies.
func pruneBoth(defaulted, twin *fieldtree.Object, version string, fields removal) (_, _ *fieldtree.Object, err error) {
	view, err := viewWithout(defaulted, version, fields)
	if err != nil {
		return nil, nil, err
	}
	twinView := view.DeepCopyObject().(kind.Object)
	if twin != defaulted {
		if twinView, err = viewWithout(twin, version, fields); err != nil {
			return nil, nil, err
		}
	}
	defaulted.Kind.Default(view)
	areOne := twin == defaulted && defaulted.Kind.SameContent(view, twinView)
	if defaulted, err = defaulted.Replaced(view, version); err != nil || areOne {
		return defaulted, defaulted, err
	}
	twin, err = twin.Replaced(twinView, version)
	return defaulted, twin, err
}

func viewWithout(s *fieldtree.Object, version string, fields removal) (kind.Object, error) {
	view, err := s.Tree(version)
	if err != nil {
		return nil, err
	}
	return s.Kind.FromMerged(fields.from(view), version)
}
