package convert

import (
	"slices"
	"sync"

	"github.com/strata/strata/internal/carrier"
)

// The prune pass of a Transition takes from each old view what the new files have no place for.
// A value that another version still shows is dropped, and any other is kept in a patch. Say that
// the new files remove a and b from v1:
//
//	before   v1 {a: 1, b: 2, c: 3}   v2 {b: 2, c: 3}
//	after    v1 {c: 3}               v2 {b: 2, c: 3}   kept: v1's a

// showable returns the part of an old view that the schema can show. It adds no defaults.
func (s *fieldSchema) showable(value any) any {
	if !s.fits(value) {
		return absent
	}
	switch value := value.(type) {
	case map[string]any:
		edited := mapEditor{fields: value}
		for name, field := range value {
			edited.update(name, s.field(name).showable(field))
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

// split divides an old view into what the new schema shows and a patch of what must be kept. old is
// the view's old schema. elsewhere holds the drafts that the other versions still bring to it, and a
// value that is among them need not be kept.
//
// A value that the new schema refuses and no other version shows stays in the view, as it does in a CRD.
func (s *fieldSchema) split(value any, old *fieldSchema, elsewhere []any) (view any, rest *carrier.Patch) {
	if !s.fits(value) {
		switch {
		case slices.ContainsFunc(elsewhere, func(draft any) bool { return old.holdsAll(draft, value) }):
			return absent, nil
		case s == nil || value == nil:
			return absent, old.patchOfMissing(value, elsewhere)
		}
		return value, nil
	}
	switch value := value.(type) {
	case map[string]any:
		edited := mapEditor{fields: value}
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

func (s *fieldSchema) splitItems(value []any, old *fieldSchema, elsewhere []any) (view any, rest *carrier.Patch) {
	if old == nil {
		old = noFieldsSchema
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
			case !slices.ContainsFunc(below[i], func(draft any) bool { return old.items.holdsAll(draft, item) }):
				leaving, left = append(leaving, item), append(left, displace(old.items.patchOfMissing(item, below[i])))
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
		rest.IDs = s.itemIDs(slices.Concat(items, leaving))
	}
	return items, rest
}

// patchOfMissing returns a patch with the parts of a value that none of the drafts holds.
// The other parts come back from their versions, with any edits that they have had since.
func (s *fieldSchema) patchOfMissing(value any, drafts []any) *carrier.Patch {
	given := absent
	for _, draft := range drafts {
		given = new(extender).extend(draftChange{base: absent, next: draft, written: absent, fromNeighbour: absent, schema: s}, given, absent)
	}
	if given != absent {
		if p := s.diff(given, s.conform(given), value); p == nil || p.Op == "" {
			return p
		}
	}
	return &carrier.Patch{Op: carrier.Hidden, Value: value}
}

// holdsAll reports whether a draft holds all of a value, apart from its spelling.
func (s *fieldSchema) holdsAll(draft, value any) bool {
	derived := s.conform(draft)
	return derived != absent && !s.holdsHidden(value, derived)
}

// prune takes from the old views what the new files have no place for, and keeps all of it that no version shows any more.
func (a *transitionRun) prune() {
	old := a.old.allViews()
	a.written, a.views = a.remaining(a.from.writtenValues(old, a.meta)), make([]Content, len(a.to.versions))
	shown := a.remaining(old)
	fromWritten := sync.OnceValue(func() []derivation { return a.from.derivations(a.written, a.meta) })
	// These leave out what a removed version knows of defaults, as they must be the same when it comes back.
	derivations := sync.OnceValue(func() []derivation { return a.from.derivations(a.from.writtenValues(shown, a.meta), a.meta) })
	for _, v := range a.from.versions {
		remaining := a.to.byName[v.name]
		switch {
		case remaining == nil:
			a.keep(v.name, v.schemaWithAllHints().diffFields(v.deriveView(derivations()), old[v.index]))
		case equalFields(shown[v.index], old[v.index]):
			a.views[remaining.index] = old[v.index]
		default:
			var elsewhere []any
			for _, n := range v.farthestFirst(fromWritten()) {
				elsewhere = append(elsewhere, fromWritten()[n].arrivals[v.index].draft)
			}
			view, rest := remaining.root.split(old[v.index], v.schemaWithAllHints(), elsewhere)
			a.views[remaining.index] = view.(Content)
			a.keep(v.name, rest)
		}
	}
}

// remaining returns what the new files can show of each old view.
func (a *transitionRun) remaining(views []Content) []Content {
	shown := make([]Content, len(views))
	for _, v := range a.from.versions {
		if remaining := a.to.byName[v.name]; remaining != nil {
			shown[v.index] = remaining.root.showable(views[v.index]).(Content)
		}
	}
	return shown
}

func (a *transitionRun) keep(version string, p *carrier.Patch) {
	spec, status := splitStatus(p)
	for _, part := range []*carrier.Patch{spec, status} {
		if part != nil {
			a.kept = append(a.kept, carrier.Section{Version: version, Patch: part})
		}
	}
}
