package convert

import (
	"slices"
	"strings"
	"sync"

	"github.com/strata/strata/internal/carrier"
)

// keyMark begins the ID of an item that its keys identify. Any other ID is the
// digest of the whole item.
const keyMark = "="

const unpaired = -1

// identify returns an ID for each item. Keys serve where they are set, and are
// unique in items and in other.
func (s *shape) identify(items []any, other ...any) []string {
	ids := s.keysOf(items)
	repeated := map[string]bool{"": true}
	for _, keys := range [][]string{ids, s.keysOf(other)} {
		seen := make(map[string]bool, len(keys))
		for _, key := range keys {
			if seen[key] {
				repeated[key] = true
			}
			seen[key] = true
		}
	}
	for i, item := range items {
		if repeated[ids[i]] {
			ids[i] = digest(item)
		}
	}
	return ids
}

// keysOf returns the ID that each item's keys give it, or "" if it has none.
func (s *shape) keysOf(items []any) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		var values []any
		found := false
		for _, key := range s.identity {
			value := flatten(valueAt(item, key), true)
			if value == absent {
				value = nil
			}
			values, found = append(values, value), found || value != nil
		}
		if found {
			ids[i] = keyMark + carrier.Digest(values)
		}
	}
	return ids
}

func digest(draft any) string {
	if draft = flatten(draft, true); draft == absent {
		draft = nil
	}
	return carrier.Digest(draft)
}

// alignment finds out which item of a list became which, by the items' IDs.
type alignment struct {
	old, next []string
	// alike, if set, reports whether it matters not which of two equal old items is taken.
	alike func(i, k int) bool
	// oldItems and nextItems, if set, let items that were edited together be told apart by their likeness.
	oldItems, nextItems []any

	// oldOf holds each next item's old position, and nextOf the reverse.
	oldOf, nextOf []int
}

func (a *alignment) run() {
	a.oldOf, a.nextOf = slices.Repeat([]int{unpaired}, len(a.next)), slices.Repeat([]int{unpaired}, len(a.old))
	a.pairEqual(func(olds, nexts []int) bool { return len(olds) == len(nexts) })
	a.pairUnchangedInPlace()
	a.pairEditedInPlace()
	a.pairEqual(func(olds, nexts []int) bool {
		return len(olds) <= len(nexts) || a.alike != nil && !slices.ContainsFunc(olds, func(k int) bool { return !a.alike(olds[0], k) })
	})
	a.pairEditedInPlace()
}

// inDoubt returns the old items that may have been removed, or may be among the new ones.
func (a *alignment) inDoubt() []int {
	if len(loose(a.next, a.oldOf)) == 0 {
		return nil
	}
	return loose(a.old, a.nextOf)
}

// loose returns the unpaired items that an edit may have given another ID.
func loose(ids []string, partners []int) []int {
	var positions []int
	for i, id := range ids {
		if partners[i] == unpaired && !strings.HasPrefix(id, keyMark) {
			positions = append(positions, i)
		}
	}
	return positions
}

func (a *alignment) pair(i, j int) { a.nextOf[i], a.oldOf[j] = j, i }

func unpairedByID(ids []string, partners []int) map[string][]int {
	groups := map[string][]int{}
	for i, id := range ids {
		if partners[i] == unpaired {
			groups[id] = append(groups[id], i)
		}
	}
	return groups
}

func (a *alignment) pairEqual(certain func(olds, nexts []int) bool) {
	nextsByID := unpairedByID(a.next, a.oldOf)
	for id, olds := range unpairedByID(a.old, a.nextOf) {
		if nexts := nextsByID[id]; len(nexts) > 0 && certain(olds, nexts) {
			for n := range min(len(olds), len(nexts)) {
				a.pair(olds[n], nexts[n])
			}
		}
	}
}

// gaps returns the runs of loose items that lie between the same two paired items
// in both lists, and are as long in both.
func (a *alignment) gaps() (found [][2][]int) {
	nextRuns := runs(a.next, a.oldOf, func(j int) int { return a.oldOf[j] })
	for between, olds := range runs(a.old, a.nextOf, func(i int) int { return i }) {
		if nexts := nextRuns[between]; len(nexts) == len(olds) {
			found = append(found, [2][]int{olds, nexts})
		}
	}
	return found
}

// runs groups loose items by the old positions of the paired items around them.
func runs(ids []string, partners []int, oldPosition func(int) int) map[[2]int][]int {
	const end = -1
	found, before := map[[2]int][]int{}, end
	var run []int
	for i, id := range ids {
		if partners[i] != unpaired {
			if run != nil {
				found[[2]int{before, oldPosition(i)}] = run
			}
			before, run = oldPosition(i), nil
		} else if !strings.HasPrefix(id, keyMark) {
			run = append(run, i)
		}
	}
	if run != nil {
		found[[2]int{before, end}] = run
	}
	return found
}

func (a *alignment) pairUnchangedInPlace() {
	for _, gap := range a.gaps() {
		for n, i := range gap[0] {
			if j := gap[1][n]; a.old[i] == a.next[j] {
				a.pair(i, j)
			}
		}
	}
}

// pairEditedInPlace takes an item for an edit of the one whose place it has,
// unless another looks more like it. Among neighbours that all changed, a tie is doubt too.
func (a *alignment) pairEditedInPlace() {
	olds, nexts := loose(a.old, a.nextOf), loose(a.next, a.oldOf)
	only := len(olds) == 1 && len(nexts) == 1
	if !only && (a.oldItems == nil || len(olds) == 0 || len(nexts) == 0) {
		return
	}
	amongOld := sync.OnceValue(func() *likeness { return newLikeness(a.oldItems, olds) })
	amongNext := sync.OnceValue(func() *likeness { return newLikeness(a.nextItems, nexts) })
	unrivalled := func(i, j, margin int) bool {
		old, next := amongOld().features[i], amongNext().features[j]
		most := shared(old, next) - margin
		return !amongOld().hasRival(i, next, most) && !amongNext().hasRival(j, old, most)
	}
	for _, gap := range a.gaps() {
		for n, i := range gap[0] {
			if j := gap[1][n]; only || unrivalled(i, j, min(1, len(gap[0])-1)) {
				a.pair(i, j)
			}
		}
	}
}
