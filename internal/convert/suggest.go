package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Nearest returns the candidate that is spelled most like word, or "" if there are none.
func Nearest(word string, candidates []string) string {
	const longest = 256
	word = strings.ToLower(word[:min(len(word), longest)])
	best, least := "", 0
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		if d := editDistance(word, strings.ToLower(candidate)); best == "" || d < least {
			best, least = candidate, d
		}
	}
	return best
}

// likelyMeant returns the nearest candidate if word could be a typo for it, or else "".
func likelyMeant(word string, candidates []string) string {
	nearest := Nearest(word, candidates)
	if len(word) > 2*len(nearest) || editDistance(strings.ToLower(word), strings.ToLower(nearest)) > max(1, len(word)/4) {
		return ""
	}
	return nearest
}

// didYouMean suggests a likely candidate. If there is none, it lists them, unless they are many.
func didYouMean(word string, candidates []string) string {
	const mostListed = 12
	if meant := likelyMeant(word, candidates); meant != "" {
		return "; did you mean " + meant + "?"
	}
	if len(candidates) == 0 || len(candidates) > mostListed {
		return ""
	}
	return "; use one of " + strings.Join(slices.Sorted(slices.Values(candidates)), ", ")
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

// nearestPath returns the path that was likely meant by one that the schema lacks, or nil.
func (s *fieldSchema) nearestPath(path Path) (nearest Path) {
	for _, segment := range path {
		if segment.Items == NoItems && s.typ == "array" {
			nearest, s = append(nearest, Segment{Items: EachItem}), s.items
		}
		if s.child(segment) == nil {
			if segment.Items != NoItems || len(s.fields) == 0 {
				continue
			}
			if segment.Name = likelyMeant(segment.Name, slices.Collect(maps.Keys(s.fields))); segment.Name == "" {
				return nil
			}
		}
		if nearest, s = append(nearest, segment), s.child(segment); s == nil {
			break
		}
	}
	return nearest
}

func (s *fieldSchema) suggestValue(value any) string {
	if s.typ == "array" && isScalar(value) {
		return "; did you mean its items, with [*]?"
	}
	var allowed []string
	for _, v := range s.enum {
		allowed = append(allowed, fmt.Sprint(v))
	}
	return didYouMean(fmt.Sprint(value), allowed)
}

func suggestConversion(from, to *fieldSchema) string {
	switch {
	case from.typ == "string" && to.typ == "integer":
		return "add convert: DurationToSeconds or StringToInteger"
	case from.typ == "integer" && to.typ == "string":
		return "add convert: SecondsToDuration or IntegerToString"
	case from.typ == "array" && from.items.typ == to.typ && to.additional == nil, to.typ == "array" && to.items.typ == from.typ && from.additional == nil:
		return "add [0] to the list's path"
	case from.typ == "string" && to.typ == "object":
		return "add convert: YAMLToObject or JSONToObject, or forward and backward"
	case from.typ == "object" && to.typ == "string":
		return "add convert: ObjectToYAML or ObjectToJSON, or forward and backward"
	case from.typ == "object" && to.typ == "array":
		return "add convert: MapToList, or forward and backward"
	case from.typ == "array" && to.typ == "object":
		return "add convert: ListToMap, or forward and backward"
	}
	return "add values, or forward and backward"
}
