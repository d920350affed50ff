// Package multiset works on lists in which it matters how often an item occurs.
package multiset

// Subtract returns items, in their order, less the first one that has the same key for each of others.
func Subtract[S ~[]T, T any](items, others S, key func(T) string) (left S) {
	counts := map[string]int{}
	for _, other := range others {
		counts[key(other)]++
	}
	for _, item := range items {
		k := key(item)
		if counts[k]--; counts[k] < 0 {
			left = append(left, item)
		}
	}
	return left
}
