package ownership

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/kind"
)

// pruning is the decision on what an applier gives up. It is taken on the live
// object alone, so no half-pruned object has a say in it.
type pruning struct {
	live *state
	// last is the version of the applier's last apply, and next that of this one.
	last, next string
	// others is what the other managers own, by version, and claim what the applier now states.
	others []holding
	claim  holding

	// removed has the fields that go, by the version that names them.
	removed map[string]*fieldpath.Set
	// spared are the items, at last, that stay only for a field in them.
	spared []*field
}

func planPruning(live *state, l *ledger, applier *entry, claim holding) (*pruning, error) {
	p := &pruning{live: live, last: applier.version, next: claim.version, claim: claim, removed: map[string]*fieldpath.Set{}}
	if applier.fields.Empty() || p.last == p.next && applier.fields.Difference(claim.owned).Empty() {
		return p, nil
	}
	p.others = l.holdings(applier)
	d, err := p.decide(p.last, applier.fields)
	if err != nil {
		return nil, err
	}
	if p.last == p.next {
		p.spared = p.withoutOwner(only(withRole(d.fields, roleItem), func(f *field) bool { return d.heldBy[f] != nil }))
	}
	// One value may be several at its holder's version, such as a cron string and
	// its parts. Those that nobody holds there go too.
	for _, holder := range d.holders {
		shared := only(withRole(d.fields, roleValue), func(f *field) bool { return d.heldBy[f] == holder })
		if len(shared) == 0 {
			continue
		}
		parts, err := p.unheldParts(shared, holder.holding)
		if err != nil {
			return nil, err
		}
		if _, err := p.decide(holder.version, parts); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *pruning) unheldParts(shared []*field, h holding) (*fieldpath.Set, error) {
	c, err := p.live.counterparts(h.version, holding{version: p.last, owned: pathsOf(shared), applied: fieldpath.NewSet()})
	if err != nil {
		return nil, err
	}
	candidates := only(c.forth.source.fields, func(f *field) bool { return !h.owned.Has(f.path) && c.reaches(f) })
	parts := c.values(withRole(candidates, roleValue))
	for _, items := range byDepth(withRole(candidates, roleItem)) {
		parts = append(parts, c.items(items)...)
	}
	return pathsOf(parts), nil
}

// withoutOwner returns the items that no other manager owns, as an item with the
// same key or as a map's entry. One who does expects the item to stay.
func (p *pruning) withoutOwner(items []*field) []*field {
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
		for path := range h.owned.All() {
			owned[identity(path)] = true
		}
	}
	return only(items, func(f *field) bool { return !owned[identity(f.path)] })
}

// pruned is an object without the fields that its applier gave up.
type pruned struct {
	// start is the view to merge the new configuration into.
	start *typed.TypedValue
	// base holds what start cannot show.
	base *state
}

// run removes the fields. Those that have a default get the next version's, if it shows them.
func (p *pruning) run() (result pruned, err error) {
	base, undefaulted := p.live, p.live
	for _, version := range slices.Sorted(maps.Keys(p.removed)) {
		if version == p.next {
			continue
		}
		if base, undefaulted, err = pruneBoth(base, undefaulted, version, p.removed[version]); err != nil {
			return pruned{}, err
		}
	}
	removed := p.removed[p.next]
	if removed == nil && base == undefaulted {
		start, err := base.Typed(p.next)
		return pruned{start: start, base: base}, err
	}
	view, err := base.tree(p.next)
	if err != nil {
		return pruned{}, err
	}
	defaults, err := defaultsAt(p.next, base, undefaulted)
	if err != nil {
		return pruned{}, err
	}
	if removed != nil {
		defaults = defaults.Union(removed)
	}
	return pruned{start: view.without(defaults), base: base}, nil
}

// pruneBoth removes fields from a state, which then gets the version's defaults,
// and from its twin, which does not. They are one state until a default applies.
func pruneBoth(defaulted, twin *state, version string, fields *fieldpath.Set) (_, _ *state, err error) {
	view, err := defaulted.viewWithout(version, fields)
	if err != nil {
		return nil, nil, err
	}
	twinView := view.DeepCopyObject().(kind.Object)
	if twin != defaulted {
		if twinView, err = twin.viewWithout(version, fields); err != nil {
			return nil, nil, err
		}
	}
	defaulted.kind.Default(view)
	areOne := twin == defaulted && defaulted.kind.SameContent(view, twinView)
	if defaulted, err = defaulted.replaced(view, version); err != nil || areOne {
		return defaulted, defaulted, err
	}
	twin, err = twin.replaced(twinView, version)
	return defaulted, twin, err
}

func (s *state) viewWithout(version string, fields *fieldpath.Set) (kind.Object, error) {
	view, err := s.tree(version)
	if err != nil {
		return nil, err
	}
	return s.kind.FromTyped(view.without(fields), version)
}

// defaultsAt returns the fields of a version that hold nothing but another version's default.
func defaultsAt(version string, defaulted, twin *state) (*fieldpath.Set, error) {
	if defaulted == twin {
		return fieldpath.NewSet(), nil
	}
	view, err := defaulted.tree(version)
	if err != nil {
		return nil, err
	}
	seen, err := newChange(twin.kind, twin.Views, defaulted.Views).at(version)
	if err != nil {
		return nil, err
	}
	// A string or a list may be made up of several fields, of which only one is a default.
	whole := only(view.in(seen.Modified), func(f *field) bool {
		_, isText := f.value.(string)
		return !isText && !f.isComposite() || isSet(defaulted.schemaAt(version, f.path).Default)
	})
	return seen.Added.Union(pathsOf(whole)), nil
}
