package convert

import (
	"fmt"
	"hash/maphash"
	"slices"
)

// Two items are the more similar the more scalars they have in the same places. To
// pair edited items, an alignment asks whether any other item is more similar to one of them
// than its partner is. Comparing each with each would take quadratic time, so the
// items are indexed by their features:
//
//	{name: a, tty: true}   {name: b, tty: true}   …   {name: z, tty: true}
//
// Few items have name=a, and only those are compared one by one. All the others share
// only what is common, here tty=true, so one comparison answers for all of them.

// feature stands for one scalar of an item, together with its place.
type feature uint64

// maxRare is how many items may have a feature for them to be compared one by one.
const maxRare = 16

// maxGroupComparisons bounds the work on a list with very many combinations of
// common features. Past it, every item is taken to have a better match.
const maxGroupComparisons = 1 << 22

// similarityIndex indexes some of a list's items.
type similarityIndex struct {
	// features holds each item's features, sorted, by its position.
	features map[int][]feature
	holders  map[feature][]int
	// groups are the sets of items that have the same common features.
	groups      []itemGroup
	best        map[string][2]groupMatch
	comparisons int
}

type itemGroup struct {
	common  []feature
	members []int
}

// groupMatch says that an item shares so many common features with what was asked about.
type groupMatch struct{ item, shared int }

func newSimilarityIndex(items []any, positions []int) *similarityIndex {
	l := &similarityIndex{features: map[int][]feature{}, holders: map[feature][]int{}, best: map[string][2]groupMatch{}}
	for _, i := range positions {
		l.features[i] = appendFeatures(nil, items[i], 0)
		slices.Sort(l.features[i])
		for _, f := range l.features[i] {
			l.holders[f] = append(l.holders[f], i)
		}
	}
	groupOf := map[string]int{}
	for _, i := range positions {
		common, key := l.common(l.features[i])
		n, known := groupOf[key]
		if !known {
			n, groupOf[key], l.groups = len(l.groups), len(l.groups), append(l.groups, itemGroup{common: common})
		}
		l.groups[n].members = append(l.groups[n].members, i)
	}
	return l
}

// hashKey is a name, a position or a value beneath the place that a hash stands for.
type hashKey[T comparable] struct {
	place uint64
	what  T
}

func appendFeatures(found []feature, v any, place uint64) []feature {
	if p, ok := withoutSource(v).(skippedValue); ok {
		v = p.value
	}
	if fields, ok := fieldsOf(v); ok {
		for name, field := range fields {
			found = appendFeatures(found, field, maphash.Comparable(hashSeed, hashKey[string]{place, name}))
		}
	} else if items, ok := itemsOf(v); ok {
		for i, item := range items {
			found = appendFeatures(found, item, maphash.Comparable(hashSeed, hashKey[int]{place, i}))
		}
	} else {
		found = append(found, feature(maphash.Comparable(hashSeed, hashKey[string]{^place, digestOf(v)})))
	}
	return found
}

// common returns those of the features that many items have, and a key that stands for them.
func (l *similarityIndex) common(features []feature) (common []feature, key string) {
	common = slices.DeleteFunc(slices.Clone(features), func(f feature) bool { return len(l.holders[f]) <= maxRare })
	return common, fmt.Sprint(common)
}

// hasBetterMatch reports whether any item but the one at position shares more than most of the features.
func (l *similarityIndex) hasBetterMatch(position int, features []feature, most int) bool {
	compared := map[int]bool{position: true}
	for _, f := range features {
		if holders := l.holders[f]; len(holders) <= maxRare {
			for _, i := range holders {
				if !compared[i] && countShared(l.features[i], features) > most {
					return true
				}
				compared[i] = true
			}
		}
	}
	common, key := l.common(features)
	best, known := l.best[key]
	if !known {
		if l.comparisons += len(l.groups); l.comparisons > maxGroupComparisons {
			return true
		}
		best = l.bestTwo(common)
		l.best[key] = best
	}
	return slices.ContainsFunc(best[:], func(m groupMatch) bool { return m.item != unpaired && m.item != position && m.shared > most })
}

// bestTwo returns the two items that share most of some common features, as one of them may be the partner.
func (l *similarityIndex) bestTwo(common []feature) [2]groupMatch {
	best := [2]groupMatch{{unpaired, -1}, {unpaired, -1}}
	for _, group := range l.groups {
		n := countShared(group.common, common)
		for _, item := range group.members[:min(2, len(group.members))] {
			if n > best[0].shared {
				best = [2]groupMatch{{item, n}, best[0]}
			} else if n > best[1].shared {
				best[1] = groupMatch{item, n}
			}
		}
	}
	return best
}

// countShared counts what two sorted lists have in common.
func countShared(a, b []feature) (n int) {
	if len(b) < len(a) {
		a, b = b, a
	}
	for _, f := range a {
		if _, found := slices.BinarySearch(b, f); found {
			n++
		}
	}
	return n
}
