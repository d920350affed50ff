package convert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/support/printable"
)

// Mistake is something wrong with a Conversion. Version and Path may be empty.
type Mistake struct {
	File    string
	Line    int
	Version string
	Path    string
	// Message can be read without Version and Path.
	Message string
}

func (m Mistake) Error() string {
	if m.File == "" {
		return printable.String(m.Message)
	}
	return printable.String(fmt.Sprintf("%s:%d: %s", m.File, m.Line, m.Message))
}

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

// likelyMeant returns the nearest candidate if a slip of the hand could have made word of it, or else "".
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
