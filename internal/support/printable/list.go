package printable

import (
	"fmt"
	"io"
)

// maxListed keeps a lost encryption key from burying a report under its objects.
const maxListed = 100

// List writes an indented list of texts or Stringers that are safe to print, cut short if it is long.
func List[T any](w io.Writer, items []T) {
	for _, item := range items[:min(len(items), maxListed)] {
		_, _ = fmt.Fprintf(w, "  %v\n", item)
	}
	if more := len(items) - maxListed; more > 0 {
		_, _ = fmt.Fprintf(w, "  and %d more, which -o json lists\n", more)
	}
}

// Count writes a number with its noun: "1 object", "2 objects".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
