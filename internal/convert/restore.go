package convert

import (
	"maps"
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// The restore pass undoes the diff pass: it applies a carrier's patch to a draft, and gives the view.
//
//	patch   {wait: spelled "10m", was digest("10m0s");  note: hidden "x"}
//	draft   {wait: 10m0s, size: 3}   gives   {wait: 10m, size: 3, note: x}
//	draft   {wait: 5m0s, size: 3}    gives   {wait: 5m0s, size: 3, note: x}
//
// A hidden value that finds no place, as after a change of the files, is handed back to be kept.

// restorer applies one patch to one draft.
type restorer struct {
	// storedWithContent means that the patch was stored with this very content, so whatever
	// no longer matches is due to changed definitions, and not to an edit.
	storedWithContent bool
	// onView means that the patch is applied to a view, which has its defaults, and not to a draft.
	onView bool
	// ofRemovedVersion means that the patch was made for a version that is gone, so only what fits may be placed.
	ofRemovedVersion bool
	// isKept means that the patch is a kept one, whose positions keptAfterWrite has updated at each write.
	isKept bool
	// mayBeStale means that the content may have been edited since the patch was made (open_fit.go).
	mayBeStale bool
	// withhold, if set, picks entries to leave out.
	withhold func(p *carrier.Patch, s *fieldSchema) bool

	// path leads to the value that is being restored.
	path Path
	// promotable is set once an entry has been placed at a field that the edge's source may show too.
	promotable bool
	// unknown is the path of a hidden value that the version does not have, and
	// inDoubt that of a list whose items could not be told apart.
	unknown, inDoubt Path
}

func (r *restorer) restoreChild(segment Segment, draft any, p *carrier.Patch, s *fieldSchema) (view any, rest *carrier.Patch) {
	r.path = append(r.path, segment)
	view, rest = r.restore(draft, p, s)
	r.path = r.path[:len(r.path)-1]
	return view, rest
}

// restore returns the true view of a draft, and the part of p that holds hidden
// values and found no place.
func (r *restorer) restore(draft any, p *carrier.Patch, s *fieldSchema) (view any, rest *carrier.Patch) {
	draft = s.resolveSkipped(draft)
	switch {
	case s == nil || p.Fields != nil && !s.is("object") || p.IsList() && !s.is("array"):
		if rest = ifHidden(p); rest != nil {
			r.unknown = slices.Clone(r.path)
		}
		return s.conformOrDefault(draft), rest
	case p.Fields != nil:
		return r.restoreFields(draft, p, s)
	case p.IsList():
		return r.restoreItems(draft, p, s)
	}
	return r.restoreValue(draft, p, s)
}

func (r *restorer) restoreValue(draft any, p *carrier.Patch, s *fieldSchema) (view any, rest *carrier.Patch) {
	if p.Displaced || r.ofRemovedVersion && !s.fits(p.Value) {
		return s.conformOrDefault(draft), ifHidden(p)
	}
	if r.storedWithContent && p.Op != carrier.Absent && s.draftDigest(draft) == "" && (p.Was != "" || !s.createdByMove) {
		// The rule that gave this value has been removed, so the entry is all that is left of it.
		p = &carrier.Patch{Op: carrier.Hidden, Value: p.Value}
	}
	if !r.entryApplies(draft, p, s) {
		kept, _ := p.Value.(map[string]any)
		if _, isThere := fieldsOf(draft); r.isKept && p.Op == carrier.Hidden && len(kept) > 0 && isThere {
			// A move creates this parent now, so the kept fields join those that it brought.
			var fields *carrier.Patch
			for name, value := range kept {
				fields = withField(fields, name, &carrier.Patch{Op: carrier.Hidden, Value: value})
			}
			return r.restoreFields(draft, fields, s)
		}
		// Where nothing came before and a value comes now, a new rule may bring it, so outside the status the hidden value is kept.
		isReplaced := r.isEditedAway(s) && (p.Was != "" || r.path[0].Name == statusField)
		if view = s.conformOrDefault(draft); p.Op != carrier.Hidden || equal(view, p.Value) || isReplaced {
			return view, nil
		}
		return view, &carrier.Patch{Op: carrier.Hidden, Value: p.Value, Displaced: true}
	}
	if r.leavesOut(p, s) {
		return s.conformOrDefault(draft), nil
	}
	if p.Op == carrier.Absent {
		if s.schemaDefault != nil {
			return s.schemaDefault, nil
		}
		return absent, nil
	}
	return r.pruneAndDefault(p.Value, s)
}

// leavesOut notes an entry that is about to be placed, and reports whether withhold picks it.
func (r *restorer) leavesOut(p *carrier.Patch, s *fieldSchema) bool {
	r.promotable = r.promotable || !s.noSource && (!r.storedWithContent || couldBePromoted(p, s))
	return r.withhold != nil && r.withhold(p, s)
}

func (r *restorer) pruneAndDefault(value any, s *fieldSchema) (view any, pruned *carrier.Patch) {
	if view, pruned = s.pruneAndDefault(value); pruned != nil {
		r.unknown = slices.Clone(r.path)
	}
	return view, pruned
}

// entryApplies reports whether the draft is still the one that an entry was made for.
func (r *restorer) entryApplies(draft any, p *carrier.Patch, s *fieldSchema) bool {
	switch {
	case p.Op == carrier.Spelled && isScalar(p.Value) && !s.converted:
		// With no rule to convert it, a value has one spelling.
		return false
	case s.draftDigest(draft) == p.Was:
		return true
	case p.Was != "":
		return false
	case r.onView:
		return equal(draft, s.defaultValue())
	}
	// A new rule brings only the source's default, which nobody chose.
	return (r.storedWithContent || r.mayBeStale) && p.Op == carrier.Hidden && s.sourceDefault != nil && equal(draft, s.sourceDefault)
}

func (r *restorer) restoreFields(draft any, p *carrier.Patch, s *fieldSchema) (view any, rest *carrier.Patch) {
	draft = s.followMarks(draft, p)
	drafts, ok := fieldsOf(draft)
	if !ok && (draft != absent || !s.createdByMove && !r.storedWithContent) {
		return s.conformOrDefault(draft), r.leftOver(p, s)
	}
	// A parent that conversion no longer gives is now a hidden value itself.
	if !ok && !s.createdByMove && r.leavesOut(&carrier.Patch{Op: carrier.Hidden}, s) {
		return s.conformOrDefault(draft), nil
	}
	derived, _, _ := s.conformFields(drafts)
	edited, placed := mapEditor{fields: derived}, false
	for name, field := range p.Fields {
		value, left := r.restoreChild(Segment{Name: name}, get(drafts, name), field, s.field(name))
		edited.set(name, value)
		rest, placed = withField(rest, name, left), placed || left != field
	}
	if !placed {
		return s.conformOrDefault(draft), rest
	}
	return edited.result(), rest
}

func (r *restorer) restoreItems(draft any, p *carrier.Patch, s *fieldSchema) (view any, rest *carrier.Patch) {
	drafts, ok := itemsOf(draft)
	if !ok {
		return s.conformOrDefault(draft), r.leftOver(p, s)
	}
	items, _ := s.conformItems(drafts)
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
		return s.conformOrDefault(draft), p
	}
	return items, rest
}

// findItems returns where each item that the patch knows is now.
func (r *restorer) findItems(drafts []any, p *carrier.Patch, s *fieldSchema, firstOnly bool) []int {
	if r.isKept {
		return findKeptItems(p.IDs, s.itemIDs(drafts))
	}
	if r.mayBeStale && len(p.IDs) > 0 && !firstOnly {
		return findEditedItems(p.IDs, s.itemIDs(drafts))
	}
	if len(p.IDs) == 0 || len(p.IDs) == len(drafts) && (r.storedWithContent || firstOnly) {
		positions := make([]int, len(p.IDs))
		for i := range positions {
			positions[i] = i
		}
		return positions
	}
	a := alignment{old: p.IDs, next: s.itemIDs(drafts)}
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

func (r *restorer) insert(items []any, extra map[int]any, s *fieldSchema) (all []any, pruned *carrier.Patch) {
	for _, position := range slices.Sorted(maps.Keys(extra)) {
		n := min(position-len(all), len(items))
		all, items = append(all, items[:n]...), items[n:]
		item, rest := r.pruneAndDefault(extra[position], s.items)
		all, pruned = append(all, item), withItem(pruned, len(all), rest)
	}
	if all = append(all, items...); pruned != nil {
		pruned.IDs = s.itemIDs(all)
	}
	return all, pruned
}

// restoreRoot patches the top-level fields of view that p names, from drafts or else from the view itself.
func (r *restorer) restoreRoot(view Content, drafts map[string]any, p *carrier.Patch, s *fieldSchema) (restored Content, rest *carrier.Patch) {
	if r.onView {
		drafts = view
	}
	restored = make(Content, len(view)+1)
	maps.Copy(restored, view)
	for name, field := range p.Fields {
		value, left := r.restoreChild(Segment{Name: name}, get(drafts, name), field, s.field(name))
		set(restored, name, value)
		rest = withField(rest, name, left)
	}
	return restored, rest
}
