package convert

import (
	"slices"
	"strings"
	"sync"
)

// An alignment finds out which item of a list became which in a write, by the items' IDs:
//
//	old    [a, b, c, d]
//	next   [d, a, b', c]
//
// a, c and d are paired as equal. b' is then taken for an edit of b, as both lie between a and c. An item with
// keys is never taken for an edit of one with other keys. If items without keys are left over on both
// sides, the old ones are in doubt: they may have been removed, or edited and moved.

const unpaired = -1

// alignment finds out which item of a list became which, by the items' IDs.
type alignment struct {
	old, next []string
	// alike, if set, reports whether two old items with one ID are interchangeable, hidden fields included.
	alike func(i, k int) bool
	// oldItems and nextItems, if set, let items that were edited together be told apart by their similarity.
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
	if len(unpairedWithoutKeys(a.next, a.oldOf)) == 0 {
		return nil
	}
	return unpairedWithoutKeys(a.old, a.nextOf)
}

// unpairedWithoutKeys returns the unpaired items that an edit may have given another ID.
func unpairedWithoutKeys(ids []string, partners []int) []int {
	var positions []int
	for i, id := range ids {
		if partners[i] == unpaired && !strings.HasPrefix(id, keyedIDPrefix) {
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

// gaps returns the runs of unpaired items without keys that lie between the same two paired items
// in both lists, and are equally long in both.
func (a *alignment) gaps() (found [][2][]int) {
	nextRuns := unpairedRuns(a.next, a.oldOf, func(j int) int { return a.oldOf[j] })
	for between, olds := range unpairedRuns(a.old, a.nextOf, func(i int) int { return i }) {
		if nexts := nextRuns[between]; len(nexts) == len(olds) {
			found = append(found, [2][]int{olds, nexts})
		}
	}
	return found
}

// unpairedRuns groups the unpaired items without keys by the old positions of the paired items around them.
func unpairedRuns(ids []string, partners []int, oldPosition func(int) int) map[[2]int][]int {
	const end = -1
	found, before := map[[2]int][]int{}, end
	var run []int
	for i, id := range ids {
		if partners[i] != unpaired {
			if run != nil {
				found[[2]int{before, oldPosition(i)}] = run
			}
			before, run = oldPosition(i), nil
		} else if !strings.HasPrefix(id, keyedIDPrefix) {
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

// pairEditedInPlace takes an item for an edit of the one whose place it has, unless another is more
// similar to it. If several neighbours have changed, it must be more similar than any other.
func (a *alignment) pairEditedInPlace() {
	olds, nexts := unpairedWithoutKeys(a.old, a.nextOf), unpairedWithoutKeys(a.next, a.oldOf)
	only := len(olds) == 1 && len(nexts) == 1
	if !only && (a.oldItems == nil || len(olds) == 0 || len(nexts) == 0) {
		return
	}
	amongOld := sync.OnceValue(func() *similarityIndex { return newSimilarityIndex(a.oldItems, olds) })
	amongNext := sync.OnceValue(func() *similarityIndex { return newSimilarityIndex(a.nextItems, nexts) })
	isBestMatch := func(i, j, margin int) bool {
		old, next := amongOld().features[i], amongNext().features[j]
		most := countShared(old, next) - margin
		return !amongOld().hasBetterMatch(i, next, most) && !amongNext().hasBetterMatch(j, old, most)
	}
	for _, gap := range a.gaps() {
		for n, i := range gap[0] {
			if j := gap[1][n]; only || isBestMatch(i, j, min(1, len(gap[0])-1)) {
				a.pair(i, j)
			}
		}
	}
}
