package limits

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// MaxDepth bounds the nesting of objects and lists. A merge patch takes time in
// proportion to its size times its depth.
const MaxDepth = 100

// shape bounds what a body holds in all.
type shape struct {
	// entries counts those of lists and maps. Three bytes of text can decode to
	// a struct of a hundred.
	entries int
	// items counts the objects in lists, which are merged by key in more than linear time.
	items           int
	subject, remedy string
}

var (
	// usualShape has room for any likely object of 1 MiB, managedFields included.
	usualShape     = shape{entries: 100_000, items: 20_000, subject: "the body", remedy: "make it smaller"}
	strategicShape = shape{entries: 10_000, items: 4_000, subject: "the body", remedy: "a server-side apply or a PUT may have more than a strategic merge patch"}
)

// Usage is how much a JSON document takes of each limit.
type Usage struct{ Bytes, depth, entries, items int }

// Max returns the greater use of each limit.
func (u Usage) Max(other Usage) Usage {
	return Usage{Bytes: max(u.Bytes, other.Bytes), depth: max(u.depth, other.depth), entries: max(u.entries, other.entries), items: max(u.items, other.items)}
}

// CheckObject refuses an object that a client could not send back, and leaves room for
// what a deletion adds. Where before, the usage of the object that it replaces, is past
// a limit already, it may be as far past. subject begins the error.
func CheckObject(usage, before Usage, subject string) error {
	return shape{entries: 95_000, items: 19_000, subject: subject, remedy: "make it smaller"}.checkUsage(usage, before)
}

func (s shape) check(data []byte) error { return s.checkUsage(Measure(data), Usage{}) }

func (s shape) checkUsage(usage, before Usage) error {
	switch {
	case usage.depth > max(MaxDepth, before.depth):
		return s.tooDeep()
	case usage.items > max(s.items, before.items):
		return s.tooManyItems()
	case usage.entries > max(s.entries, before.entries):
		return s.tooManyEntries()
	}
	return nil
}

// Measure counts the brackets and commas of JSON, outside its strings.
func Measure(data []byte) Usage {
	usage := Usage{Bytes: len(data), entries: 1}
	var depth int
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
			depth++
			usage.depth = max(usage.depth, depth)
			if c == '{' && (previous == ',' || previous == '[') {
				usage.items++
			}
		case c == '}' || c == ']':
			depth--
		case c == ',':
			usage.entries++
		}
		previous = c
	}
	return usage
}

func (s shape) tooDeep() error {
	return apierrors.NewBadRequest(fmt.Sprintf("%s is nested more deeply than the limit of %d levels", s.subject, MaxDepth))
}

func (s shape) tooManyItems() error   { return s.exceeded(s.items, "objects in lists") }
func (s shape) tooManyEntries() error { return s.exceeded(s.entries, "entries in lists and maps") }

func (s shape) exceeded(limit int, what string) error {
	return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("%s has more than the limit of %d %s; %s", s.subject, limit, what, s.remedy))
}
