package convert

import (
	"cmp"
	"maps"
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// showable returns the part of an old view that the shape can show. It adds no defaults.
func (s *shape) showable(value any) any {
	if !s.fits(value) {
		return absent
	}
	switch value := value.(type) {
	case map[string]any:
		edited := edit{fields: value}
		for name, field := range value {
			if shown := s.field(name).showable(field); !equal(shown, field) {
				edited.set(name, shown)
			}
		}
		return edited.result()
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			if items[i] = s.items.showable(item); s.hidesKeyOf(item) {
				items[i] = absent
			}
		}
		if items = withoutAbsent(items); !equal(items, value) {
			return items
		}
	}
	return value
}

// split divides an old view into what the new shape shows and a patch of what must
// be kept. old is the plan that the view had, and elsewhere holds the drafts that
// the other versions still bring to it: a value that is among them needs no keeping.
//
// A value that the new schema refuses and no other version shows stays in view, as it does in a CRD.
func (s *shape) split(value any, old *shape, elsewhere []any) (view any, rest *carrier.Patch) {
	if !s.fits(value) {
		switch {
		case slices.ContainsFunc(elsewhere, func(draft any) bool { return old.gives(draft, value) }):
			return absent, nil
		case s == nil || value == nil:
			return absent, old.notGiven(value, elsewhere)
		}
		return value, nil
	}
	switch value := value.(type) {
	case map[string]any:
		edited := edit{fields: value}
		for name, field := range value {
			below := make([]any, len(elsewhere))
			for i, draft := range elsewhere {
				below[i] = fieldOf(draft, name)
			}
			shown, kept := s.field(name).split(field, old.field(name), below)
			edited.set(name, shown)
			rest = withField(rest, name, kept)
		}
		return edited.result(), rest
	case []any:
		return s.splitItems(value, old, elsewhere)
	}
	return value, nil
}

func (s *shape) splitItems(value []any, old *shape, elsewhere []any) (view any, rest *carrier.Patch) {
	if old == nil {
		old = fieldless
	}
	below := make([][]any, len(value))
	for _, draft := range elsewhere {
		for i, item := range old.draftsOf(draft, value) {
			below[i] = append(below[i], item)
		}
	}
	items := make([]any, 0, len(value))
	// leaving are the items that only other versions can still show, and left the parts of them that none does.
	var leaving []any
	var left []*carrier.Patch
	for i, item := range value {
		if s.hidesKeyOf(item) {
			switch {
			case !slices.ContainsFunc(below[i], func(draft any) bool { return old.items.conform(draft) != absent }):
				items = append(items, item)
			case !slices.ContainsFunc(below[i], func(draft any) bool { return old.items.gives(draft, item) }):
				leaving, left = append(leaving, item), append(left, displace(old.items.notGiven(item, below[i])))
			}
		} else if shown, kept := s.items.split(item, old.items, below[i]); shown != absent {
			items, rest = append(items, shown), withItem(rest, len(items), kept)
		} else if kept != nil {
			items = append(items, item)
		}
	}
	for n, p := range left {
		rest = withItem(rest, len(items)+n, p)
	}
	if rest != nil {
		rest.IDs = s.identify(slices.Concat(items, leaving))
	}
	return items, rest
}

// notGiven returns a patch with the parts of a value that none of the drafts holds.
// The other parts come back from their versions, with any edits that they have had since.
func (s *shape) notGiven(value any, drafts []any) *carrier.Patch {
	given := absent
	for _, draft := range drafts {
		given = new(gainer).gain(offer{base: absent, next: draft, chosen: absent, neighbours: absent, shape: s}, given, absent)
	}
	if given != absent {
		if p := s.diff(given, s.conform(given), value); p == nil || p.Op == "" {
			return p
		}
	}
	return &carrier.Patch{Op: carrier.Hidden, Value: value}
}

// gives reports whether a draft holds all of a value, apart from its spelling.
func (s *shape) gives(draft, value any) bool {
	derived := s.conform(draft)
	return derived != absent && !s.holdsHidden(value, derived)
}

// anyPlan returns the version's shape with the hints of all the edges that lead to it.
func (v *version) anyPlan() *shape {
	v.joinedPlan.Do(func() {
		v.joinedPlan.shape = v.shape
		for _, e := range v.edges {
			v.joinedPlan.shape = joinHints(v.joinedPlan.shape, e.back.plan)
		}
	})
	return v.joinedPlan.shape
}

// joinHints returns s, marked as converted or made wherever plan is.
func joinHints(s, plan *shape) *shape {
	if s == nil || plan == nil || s == anything || s == fieldless || !plan.ruled && !plan.converted {
		return s
	}
	joined := *s
	joined.converted, joined.inner, joined.made = s.converted || plan.converted, s.inner || plan.inner, s.made || plan.made
	joined.text = cmp.Or(s.text, plan.text)
	if joined.identity == nil {
		joined.identity = plan.identity
	}
	joined.fields = maps.Clone(s.fields)
	for name, field := range s.fields {
		joined.fields[name] = joinHints(field, plan.fields[name])
	}
	joined.others, joined.items = joinHints(s.others, plan.others), joinHints(s.items, plan.items)
	return &joined
}
