package convert

import (
	"maps"
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// withField adds a field's patch, if there is one, to an object's, which may be nil.
func withField(p *carrier.Patch, name string, field *carrier.Patch) *carrier.Patch {
	if field == nil {
		return p
	}
	if p == nil {
		p = &carrier.Patch{Fields: map[string]*carrier.Patch{}}
	}
	p.Fields[name] = field
	return p
}

// withItem adds an item's patch, if there is one, to a list's, which may be nil.
func withItem(p *carrier.Patch, position int, item *carrier.Patch) *carrier.Patch {
	if item == nil {
		return p
	}
	if p == nil {
		p = &carrier.Patch{Items: map[int]*carrier.Patch{}}
	}
	p.Items[position] = item
	return p
}

func entryAt(p *carrier.Patch, path Path) *carrier.Patch {
	for _, segment := range path {
		if p != nil {
			p = p.Fields[segment.Name]
		}
	}
	return p
}

// splitStatus divides the patch of a whole view between the two carriers. Either part may be nil.
func splitStatus(p *carrier.Patch) (spec, status *carrier.Patch) {
	if p == nil {
		return nil, nil
	}
	for name, field := range p.Fields {
		if name == statusField {
			status = withField(status, name, field)
		} else {
			spec = withField(spec, name, field)
		}
	}
	return spec, status
}

// ifHidden returns p if it holds a hidden value, and nil if it holds only spellings.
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

// displace returns the hidden values of a patch, which may be nil, marked so that they are never put back.
func displace(p *carrier.Patch) (displaced *carrier.Patch) {
	switch {
	case p == nil:
		return nil
	case p.Op == carrier.Hidden:
		return &carrier.Patch{Op: carrier.Hidden, Value: p.Value, Displaced: true}
	}
	for name, field := range p.Fields {
		displaced = withField(displaced, name, displace(field))
	}
	for i, item := range p.Items {
		displaced = withItem(displaced, i, displace(item))
	}
	if !p.IsList() || displaced == nil && len(p.Extra) == 0 {
		return displaced
	}
	ids := slices.Clone(p.IDs)
	for _, position := range slices.Sorted(maps.Keys(p.Extra)) {
		displaced = withItem(displaced, len(ids), &carrier.Patch{Op: carrier.Hidden, Value: p.Extra[position], Displaced: true})
		ids = append(ids, digestOf(p.Extra[position]))
	}
	displaced.IDs = ids
	return displaced
}

// isDisplaced reports whether a patch holds nothing that could be put back.
func isDisplaced(p *carrier.Patch) bool {
	for _, field := range p.Fields {
		if !isDisplaced(field) {
			return false
		}
	}
	for _, item := range p.Items {
		if !isDisplaced(item) {
			return false
		}
	}
	return p.Displaced || p.Op == "" && p.Extra == nil && p.Order == nil
}
