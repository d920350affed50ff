package convert

import (
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// The diff pass finds what a view has that conversion does not give, as the patch that a carrier holds.
//
//	draft   {wait: 10m0s, size: 3}
//	view    {wait: 10m, size: 3, note: x}
//	patch   {wait: spelled "10m", was digest("10m0s");  note: hidden "x"}
//
// An entry records a digest of the draft's value in its place. The restore pass thus
// sees when a client has changed that value, and drops the entry.

// diff returns the patch that turns a draft into the true view, or nil if the
// draft needs none. derived is what the draft shows as by itself.
func (s *fieldSchema) diff(draft, derived, view any) *carrier.Patch {
	if equal(derived, view) {
		return nil
	}
	draft = s.resolveSkipped(draft)
	if _, isObject := view.(map[string]any); !isObject && s.showsDefault(view) && !s.converted {
		// The version shows its own default in place of another's, and so hides nothing.
		return &carrier.Patch{Op: carrier.Absent, Was: s.draftDigest(draft)}
	}
	whole := &carrier.Patch{Op: carrier.Spelled, Value: view}
	switch view := view.(type) {
	case absentValue:
		whole.Op, whole.Value = carrier.Absent, nil
	case map[string]any:
		// A parent that a move can create is patched field by field even if no move has created it,
		// so that its entries stay the same when a visible field joins them.
		if drafts, ok := fieldsOf(draft); ok && s.fits(draft) || draft == absent && s != nil && s.createdByMove {
			if p := s.diffFields(drafts, view); p != nil {
				return p
			}
			whole.Was = s.draftDigest(draft)
			return whole
		}
	case []any:
		if drafts, ok := itemsOf(draft); ok && s.fits(draft) && s.conform(draft) != absent {
			if p := s.diffItems(drafts, view, isFirstOnly(draft)); p != nil {
				return p
			}
		}
	}
	if whole.Was = s.draftDigest(draft); view != absent && (whole.Was == "" || s.holdsHidden(view, derived)) {
		whole.Op = carrier.Hidden
	}
	return whole
}

// draftDigest returns what an entry records of the draft in its place, which is "" if the draft gives nothing there.
func (s *fieldSchema) draftDigest(draft any) string {
	if draft == absent || isImplicit(draft) && s.conform(draft) == absent {
		return ""
	}
	return digestOf(draft)
}

func (s *fieldSchema) diffFields(drafts, view map[string]any) (p *carrier.Patch) {
	drafts, marks := s.markActivePaths(drafts, view)
	derived, _, _ := s.conformFields(drafts)
	for name, value := range view {
		p = withField(p, name, s.field(name).diff(get(drafts, name), get(derived, name), value))
	}
	for name, value := range derived {
		if _, ok := view[name]; !ok {
			p = withField(p, name, s.field(name).diff(get(drafts, name), value, absent))
		}
	}
	for _, mark := range marks {
		p = mark.addTo(p)
	}
	return p
}

// diffItems returns nil if the view lacks an item that conversion gives.
func (s *fieldSchema) diffItems(drafts, view []any, firstOnly bool) *carrier.Patch {
	derived, _ := s.conformItems(drafts)
	positions := []int{0}
	if !firstOnly || len(view) == 0 || len(drafts) > 1 {
		positions = s.locate(derived, view)
	}
	p := &carrier.Patch{Items: map[int]*carrier.Patch{}, Extra: map[int]any{}}
	sources := slices.Repeat([]int{unpaired}, len(view))
	for i, position := range positions {
		if position != unpaired {
			sources[position] = i
			withItem(p, i, s.items.diff(drafts[i], derived[i], view[position]))
		} else if derived[i] != absent {
			return nil
		}
	}
	for position, i := range sources {
		if i == unpaired {
			p.Extra[position] = view[position]
		}
	}
	if !inOrder(positions) {
		p.Order = slices.DeleteFunc(sources, func(i int) bool { return i == unpaired })
	}
	if len(p.Items) > 0 || p.Order != nil {
		p.IDs = s.itemIDs(drafts)
	}
	return p
}
