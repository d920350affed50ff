package limits

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// MaxDepth bounds the nesting of objects and lists. A merge patch takes time in
// proportion to its size times its depth.
const MaxDepth = 100

var errTooDeep = fmt.Errorf("the body is nested more deeply than the limit of %d levels", MaxDepth)

// shape bounds what a body holds in all.
type shape struct {
	// entries counts those of lists and maps. Three bytes of text can decode to
	// a struct of a hundred.
	entries int
	// items counts the objects in lists, which are merged by key in more than linear time.
	items  int
	remedy string
}

var (
	// usualShape has room for any likely object of 1 MiB, managedFields included.
	usualShape     = shape{entries: 100_000, items: 20_000, remedy: "make it smaller"}
	strategicShape = shape{entries: 10_000, items: 4_000, remedy: "a server-side apply or a PUT may have more than a strategic merge patch"}
)

// check counts the brackets and commas of JSON, outside its strings.
func (s shape) check(data []byte) error {
	var depth, entries, items int
	var previous byte
	inString := false
	for i := 0; i < len(data); i++ {
		c := data[i]
		switch {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString || c <= ' ':
			continue
		case c == '{' || c == '[':
			if depth++; depth > MaxDepth {
				return errTooDeep
			}
			if c == '{' && (previous == ',' || previous == '[') {
				if items++; items > s.items {
					return s.exceeded(s.items, "objects in lists")
				}
			}
		case c == '}' || c == ']':
			depth--
		case c == ',':
			if entries++; entries >= s.entries {
				return s.exceeded(s.entries, "entries in lists and maps")
			}
		}
		previous = c
	}
	return nil
}

func (s shape) exceeded(limit int, what string) error {
	return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the body has more than the limit of %d %s; %s", limit, what, s.remedy))
}
