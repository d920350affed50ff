package fieldtree

import (
	"math/bits"
	"slices"
)

const (
	// Up to this many fields, halving takes no more tests than numbering.
	fewFields = 4
	// These bound the conversions that one search costs, whatever the object's size.
	maxNumberings = 3
	maxHalvings   = 64
)

// groupTest changes some fields together, and returns the watched fields that this disturbs.
type groupTest func(changed []*Field) (disturbed []*Field)

// causes returns those of fields that disturb something. If together is set, a
// field also counts that does so only along with the innocent ones before it.
// Fields that are still in doubt at the search's limit count as causes.
func (test groupTest) causes(fields []*Field, together bool) []*Field {
	var found []*Field
	for round := 0; len(fields) > 0 && len(test(fields)) > 0; round++ {
		var sole []*Field
		if len(fields) > fewFields && round < maxNumberings {
			sole, fields = test.byNumbering(fields)
		}
		if len(sole) == 0 {
			return append(found, test.byHalving(fields, together)...)
		}
		found = append(found, sole...)
	}
	return found
}

// byNumbering finds the fields that are the only cause of some disturbance, in
// 2·log₂(n) tests. It splits the fields by each bit of their index, so the
// halves that disturb a watched field spell out the index of its cause.
func (test groupTest) byNumbering(fields []*Field) (sole, rest []*Field) {
	width := bits.Len(uint(len(fields) - 1))
	// For each watched field, the bits whose 0 half and whose 1 half disturbed it.
	spellings := map[*Field][2]int{}
	for bit := range width {
		for side := range 2 {
			var half []*Field
			for i, f := range fields {
				if i>>bit&1 == side {
					half = append(half, f)
				}
			}
			for _, watched := range test(half) {
				spelling := spellings[watched]
				spelling[side] |= 1 << bit
				spellings[watched] = spelling
			}
		}
	}
	isSole := map[int]bool{}
	for _, spelling := range spellings {
		if spelling[0]^spelling[1] == 1<<width-1 {
			isSole[spelling[1]] = true
		}
	}
	for i, f := range fields {
		if isSole[i] {
			sole = append(sole, f)
		} else {
			rest = append(rest, f)
		}
	}
	return sole, rest
}

// byHalving finds the causes among fields, which are known to disturb something as a group.
func (test groupTest) byHalving(fields []*Field, together bool) (found []*Field) {
	var innocent []*Field
	tests := 0
	for guilty := [][]*Field{fields}; len(guilty) > 0; guilty = guilty[1:] {
		group := guilty[0]
		if len(group) == 1 || tests >= maxHalvings {
			found = append(found, group...)
			continue
		}
		for _, half := range [][]*Field{group[:len(group)/2], group[len(group)/2:]} {
			if tests++; len(test(slices.Concat(innocent, half))) > 0 {
				guilty = append(guilty, half)
			} else if together {
				innocent = append(innocent, half...)
			}
		}
	}
	return found
}
