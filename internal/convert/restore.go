package convert

import (
	"maps"
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// restorer applies one patch to one draft.
type restorer struct {
	// together means that the patch was stored with this very content, so whatever
	// no longer matches is due to changed definitions, and not to an edit.
	together bool
	// onView means that the draft is a view, with its defaults.
	onView bool
	// foreign means that the patch is another version's, so only what fits may be placed.
	foreign bool
	// followed means that keptAfterWrite has kept the patch's positions up to date.
	followed bool
	// mayBeStale means that the content may have been edited since the patch was made (fit.go).
	mayBeStale bool
	// withhold, if set, picks entries to leave out.
	withhold func(p *carrier.Patch, s *shape) bool

	path Path
	// linked means that an entry was placed where the source could have its say.
	linked bool
	// unknown is the path of a hidden value that the version does not have, and
	// inDoubt that of a list whose items could not be told apart.
	unknown, inDoubt Path
}

func (r *restorer) restoreChild(segment Segment, draft any, p *carrier.Patch, s *shape) (view any, rest *carrier.Patch) {
	r.path = append(r.path, segment)
	view, rest = r.restore(draft, p, s)
	r.path = r.path[:len(r.path)-1]
	return view, rest
}

// restore returns the true view of a draft, and the part of p that holds hidden
// values and found no place.
func (r *restorer) restore(draft any, p *carrier.Patch, s *shape) (view any, rest *carrier.Patch) {
	draft = s.alight(draft)
	switch {
	case s == nil || p.Fields != nil && !s.is("object") || p.IsList() && !s.is("array"):
		if rest = ifHidden(p); rest != nil {
			r.unknown = slices.Clone(r.path)
		}
		return s.show(draft), rest
	case p.Fields != nil:
		return r.restoreFields(draft, p, s)
	case p.IsList():
		return r.restoreItems(draft, p, s)
	}
	return r.restoreValue(draft, p, s)
}

// ifHidden returns p if it holds more than spellings.
func ifHidden(p *carrier.Patch) *carrier.Patch {
	hidden := p.Op == carrier.Hidden || len(p.Extra) > 0
	for _, field := range p.Fields {
		hidden = hidden || ifHidden(field) != nil
	}
	for _, item := range p.Items {
		hidden = hidden || ifHidden(item) != nil
	}
	if !hidden {
		return nil
	}
	return p
}

func (r *restorer) restoreValue(draft any, p *carrier.Patch, s *shape) (view any, rest *carrier.Patch) {
	if p.Displaced || r.foreign && !s.fits(p.Value) {
		return s.show(draft), ifHidden(p)
	}
	if r.together && p.Op != carrier.Absent && s.guard(draft) == "" && (p.Was != "" || !s.made) {
		// If a rule gave the value, it has gone, and the entry is all that is left.
		p = &carrier.Patch{Op: carrier.Hidden, Value: p.Value}
	}
	if !r.holds(draft, p, s) {
		kept, _ := p.Value.(map[string]any)
		if _, isThere := fieldsOf(draft); r.followed && p.Op == carrier.Hidden && len(kept) > 0 && isThere {
			// A move has made this parent again, so the kept fields join those that it brought.
			var fields *carrier.Patch
			for name, value := range kept {
				fields = withField(fields, name, &carrier.Patch{Op: carrier.Hidden, Value: value})
			}
			return r.restoreFields(draft, fields, s)
		}
		// Where nothing came before and a value comes now, a new rule may bring it, so outside the status the hidden value is kept.
		isReplaced := r.isEditedAway(s) && (p.Was != "" || r.path[0].Name == statusField)
		if view = s.show(draft); p.Op != carrier.Hidden || equal(view, p.Value) || isReplaced {
			return view, nil
		}
		return view, &carrier.Patch{Op: carrier.Hidden, Value: p.Value, Displaced: true}
	}
	if r.leavesOut(p, s) {
		return s.show(draft), nil
	}
	if p.Op == carrier.Absent {
		if s.preset != nil {
			return s.preset, nil
		}
		return absent, nil
	}
	return r.admit(p.Value, s)
}

func (r *restorer) leavesOut(p *carrier.Patch, s *shape) bool {
	r.linked = r.linked || !s.alone && (!r.together || couldBePromoted(p, s))
	return r.withhold != nil && r.withhold(p, s)
}

func (r *restorer) admit(value any, s *shape) (view any, pruned *carrier.Patch) {
	if view, pruned = s.admit(value); pruned != nil {
		r.unknown = slices.Clone(r.path)
	}
	return view, pruned
}

// holds reports whether what comes back is still what the entry was made for.
func (r *restorer) holds(draft any, p *carrier.Patch, s *shape) bool {
	switch {
	case p.Op == carrier.Spelled && isScalar(p.Value) && !s.converted:
		// With no rule to convert it, a value has one spelling.
		return false
	case s.guard(draft) == p.Was:
		return true
	case p.Was != "":
		return false
	case r.onView:
		return equal(draft, s.fallback())
	}
	// A new rule brings only the source's default, which nobody chose.
	return (r.together || r.mayBeStale) && p.Op == carrier.Hidden && s.sourcePreset != nil && equal(draft, s.sourcePreset)
}

func (r *restorer) restoreFields(draft any, p *carrier.Patch, s *shape) (view any, rest *carrier.Patch) {
	draft = s.followMarks(draft, p)
	drafts, ok := fieldsOf(draft)
	if !ok && (draft != absent || !s.made && !r.together) {
		return s.show(draft), r.leftOver(p, s)
	}
	// A parent that no longer comes back is now hidden itself.
	if !ok && !s.made && r.leavesOut(&carrier.Patch{Op: carrier.Hidden}, s) {
		return s.show(draft), nil
	}
	derived, _, _ := s.cutFields(drafts)
	edited, placed := edit{fields: derived}, false
	for name, field := range p.Fields {
		value, left := r.restoreChild(Segment{Name: name}, get(drafts, name), field, s.field(name))
		edited.set(name, value)
		rest, placed = withField(rest, name, left), placed || left != field
	}
	if !placed {
		return s.show(draft), rest
	}
	return edited.result(), rest
}

func (r *restorer) restoreItems(draft any, p *carrier.Patch, s *shape) (view any, rest *carrier.Patch) {
	drafts, ok := itemsOf(draft)
	if !ok {
		return s.show(draft), r.leftOver(p, s)
	}
	items, _ := s.cutItems(drafts)
	items = slices.Clone(items)
	positions := r.findItems(drafts, p, s, isFirstOnly(draft))
	for i, item := range p.Items {
		left := r.leftOver(item, s)
		if j := positions[i]; j != unpaired && items[j] != absent {
			items[j], left = r.restoreChild(Segment{Items: EachItem}, drafts[j], item, s.items)
		}
		rest = withItem(rest, i, left)
	}
	if rest != nil {
		rest.IDs = p.IDs
	}
	items = withoutAbsent(reorder(items, p.Order, positions))
	if len(p.Extra) == 0 || r.leavesOut(p, s) {
		return items, rest
	}
	items, pruned := r.insert(items, p.Extra, s)
	if rest == nil {
		return items, pruned
	}
	if pruned != nil {
		// One patch cannot hold positions in two lists, so the whole of it is kept.
		return s.show(draft), p
	}
	return items, rest
}

// findItems returns where each item that the patch knows is now.
func (r *restorer) findItems(drafts []any, p *carrier.Patch, s *shape, firstOnly bool) []int {
	if r.followed || r.mayBeStale && len(p.IDs) > 0 && !firstOnly {
		return findFollowed(p.IDs, s.identify(drafts))
	}
	if len(p.IDs) == 0 || len(p.IDs) == len(drafts) && (r.together || firstOnly) {
		positions := make([]int, len(p.IDs))
		for i := range positions {
			positions[i] = i
		}
		return positions
	}
	a := alignment{old: p.IDs, next: s.identify(drafts)}
	a.run()
	if slices.ContainsFunc(a.inDoubt(), func(i int) bool { return p.Items[i] != nil && ifHidden(p.Items[i]) != nil }) {
		r.inDoubt = slices.Clone(r.path)
	}
	return a.nextOf
}

// reorder puts items in the recorded order, and those that it does not know last.
func reorder(items []any, order, positions []int) []any {
	if order == nil {
		return items
	}
	var ordered []any
	for _, i := range order {
		if j := positions[i]; j != unpaired {
			ordered, items[j] = append(ordered, items[j]), absent
		}
	}
	return append(ordered, items...)
}

func (r *restorer) insert(items []any, extra map[int]any, s *shape) (all []any, pruned *carrier.Patch) {
	for _, position := range slices.Sorted(maps.Keys(extra)) {
		n := min(position-len(all), len(items))
		all, items = append(all, items[:n]...), items[n:]
		item, rest := r.admit(extra[position], s.items)
		all, pruned = append(all, item), withItem(pruned, len(all), rest)
	}
	if all = append(all, items...); pruned != nil {
		pruned.IDs = s.identify(all)
	}
	return all, pruned
}
