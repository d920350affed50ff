// Package extent bounds the size and the nesting of JSON and YAML, before it is
// decoded. The limits hold for a request's body, and for text that a rule parses.
package extent

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// MaxBytes bounds a document, also with its YAML aliases expanded.
const MaxBytes = 3 << 20

// MaxDepth bounds the nesting of objects and lists. A merge patch takes time in
// proportion to its size times its depth.
const MaxDepth = 100

// Limit bounds what a document holds in all.
type Limit struct {
	// Entries counts those of lists and maps. Three bytes of text can decode to
	// a struct of a hundred.
	Entries int
	// Items counts the objects in lists, which are merged by key in more than linear time.
	Items           int
	subject, remedy string
}

var (
	// Body has room for any likely object of 1 MiB, managedFields included.
	Body = Limit{Entries: 100_000, Items: 20_000, subject: "the body", remedy: "make it smaller"}
	// Text is for a field whose text holds an object.
	Text = Limit{Entries: Body.Entries, Items: Body.Items, subject: "the text", remedy: Body.remedy}
	// StrategicPatch is for the body of a strategic merge patch.
	StrategicPatch = Limit{Entries: 10_000, Items: 4_000, subject: "the body", remedy: "a server-side apply or a PUT may have more than a strategic merge patch"}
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
	return Limit{Entries: 95_000, Items: 19_000, subject: subject, remedy: "make it smaller"}.checkUsage(usage, before)
}

// Check refuses JSON that is past the limit.
func (l Limit) Check(data []byte) error { return l.checkUsage(Measure(data), Usage{}) }

func (l Limit) checkUsage(usage, before Usage) error {
	switch {
	case usage.depth > max(MaxDepth, before.depth):
		return l.TooDeep()
	case usage.items > max(l.Items, before.items):
		return l.TooManyItems()
	case usage.entries > max(l.Entries, before.entries):
		return l.TooManyEntries()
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

// TooLarge is the error for a document of more than MaxBytes.
func TooLarge(what string) error {
	return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("%s is larger than the limit of 3 MiB (%d bytes)", what, MaxBytes))
}

// TooDeep is the error for a document of more than MaxDepth levels.
func (l Limit) TooDeep() error {
	return apierrors.NewBadRequest(fmt.Sprintf("%s is nested more deeply than the limit of %d levels", l.subject, MaxDepth))
}

// TooManyItems is the error for a document past Items.
func (l Limit) TooManyItems() error { return l.exceeded(l.Items, "objects in lists") }

// TooManyEntries is the error for a document past Entries.
func (l Limit) TooManyEntries() error { return l.exceeded(l.Entries, "entries in lists and maps") }

func (l Limit) exceeded(limit int, what string) error {
	return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("%s has more than the limit of %d %s; %s", l.subject, limit, what, l.remedy))
}
