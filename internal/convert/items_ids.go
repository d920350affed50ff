package convert

import "github.com/strata/strata/internal/carrier"

// keyedIDPrefix begins the ID of an item that its keys identify.
const keyedIDPrefix = "="

// itemIDs returns an ID for each item: the digest of its keys if they are set and are unique both in
// items and in other, and else the digest of the whole item.
func (s *fieldSchema) itemIDs(items []any, other ...any) []string {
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
			ids[i] = digestOf(item)
		}
	}
	return ids
}

// keysOf returns the ID that each item's keys give it, or "" if it has none.
func (s *fieldSchema) keysOf(items []any) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		var values []any
		found := false
		for _, key := range s.itemKeys {
			value := flatten(valueAt(item, key), true)
			if value == absent {
				value = nil
			}
			values, found = append(values, value), found || value != nil
		}
		if found {
			ids[i] = keyedIDPrefix + carrier.Digest(values)
		}
	}
	return ids
}

func digestOf(draft any) string {
	if draft = flatten(draft, true); draft == absent {
		draft = nil
	}
	return carrier.Digest(draft)
}
