package schemacheck

import (
	"fmt"
	"maps"
	"slices"

	"github.com/strata/strata/internal/support/jsontree"
)

// unpaired stands for the predecessor of a new item.
const unpaired = -1

// usualKeys are the fields that commonly name the items of a list that declares no keys.
var usualKeys = []string{"name", "type", "key", "id"}

// pairItems returns, for each item of a list, the position of the old item that it replaces.
// Equal items pair first. Of the rest, those with the same keys do; or, in a list without
// keys, those with the same name; or, if they have no names, those that share the most values.
func pairItems(items, old []any, keys []string) []int {
	p := pairing{items: items, old: old, pairs: slices.Repeat([]int{unpaired}, len(items)), taken: make([]bool, len(old))}
	if len(old) == 0 {
		return p.pairs
	}
	p.byKeys(nil)
	if len(keys) == 0 {
		keys = usualKeyOf(old)
	}
	if len(keys) > 0 {
		p.byKeys(keys)
	} else {
		p.bySharedValues()
	}
	return p.pairs
}

type pairing struct {
	items, old []any
	pairs      []int
	taken      []bool
}

func (p *pairing) byKeys(keys []string) {
	waiting := map[string][]int{}
	for j, item := range p.old {
		if !p.taken[j] {
			key := keyOf(item, keys)
			waiting[key] = append(waiting[key], j)
		}
	}
	for i, item := range p.items {
		if p.pairs[i] != unpaired {
			continue
		}
		if key := keyOf(item, keys); len(waiting[key]) > 0 {
			p.pairs[i], waiting[key] = waiting[key][0], waiting[key][1:]
			p.taken[p.pairs[i]] = true
		}
	}
}

// bySharedValues lets each value of an item vote for the first free old item that has it.
// The fewer old items have a value, the more its vote counts.
func (p *pairing) bySharedValues() {
	holders := map[string][]int{}
	for j, item := range p.old {
		if !p.taken[j] {
			eachLeaf(item, "", func(leaf string) { holders[leaf] = append(holders[leaf], j) })
		}
	}
	for i, item := range p.items {
		if p.pairs[i] != unpaired {
			continue
		}
		votes := map[int]float64{}
		eachLeaf(item, "", func(leaf string) {
			free := holders[leaf]
			for len(free) > 0 && p.taken[free[0]] {
				free = free[1:]
			}
			if holders[leaf] = free; len(free) > 0 {
				votes[free[0]] += 1 / float64(len(free))
			}
		})
		for _, j := range slices.Sorted(maps.Keys(votes)) {
			if votes[j] > votes[p.pairs[i]] {
				p.pairs[i] = j
			}
		}
		if j := p.pairs[i]; j != unpaired {
			p.taken[j] = true
		}
	}
}

// eachLeaf visits, in order, each scalar in a value, as a text that has its path too.
func eachLeaf(value any, path string, visit func(string)) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			eachLeaf(value[name], path+"."+name, visit)
		}
	case []any:
		for _, item := range value {
			eachLeaf(item, path+"[]", visit)
		}
	default:
		visit(fmt.Sprintf("%s=%#v", path, value))
	}
}

// usualKeyOf returns the first of usualKeys in which all the items differ, or nothing.
func usualKeyOf(items []any) []string {
	for _, key := range usualKeys {
		seen := map[string]bool{}
		for _, item := range items {
			fields, _ := item.(map[string]any)
			if name, ok := fields[key].(string); ok {
				seen[name] = true
			}
		}
		if len(seen) == len(items) {
			return []string{key}
		}
	}
	return nil
}

// keyOf returns a text that is equal for items whose keys are equal. With no keys, the whole item counts.
func keyOf(item any, keys []string) string {
	if len(keys) > 0 {
		fields, _ := item.(map[string]any)
		values := make([]any, len(keys))
		for i, key := range keys {
			values[i] = fields[key]
		}
		item = values
	}
	return jsontree.Text(item)
}
