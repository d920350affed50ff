package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/carrier"
)

// Path is the path of a field from the root of an object.
type Path []Segment

// Segment is one part of a Path: a field's name, or items of a list.
type Segment struct {
	Name  string
	Items Items
}

// Items says which items of a list a Segment stands for.
type Items uint8

const (
	// NoItems marks a segment that names a field.
	NoItems Items = iota
	// EachItem is [*].
	EachItem
	// FirstItem is [0].
	FirstItem
)

const maxPathSegments = 100

// ParsePath reads a path such as .spec.ports[*].labels['a.b'].
func ParsePath(text string) (Path, error) {
	if text == "" || text == "." {
		return nil, errors.New("it names no field; write one such as .spec.size")
	}
	if text[0] != '.' && text[0] != '[' {
		return nil, fmt.Errorf("a path begins with a dot; did you mean .%s?", strings.TrimLeft(text, "$."))
	}
	var path Path
	for rest := text; rest != ""; {
		if len(path) == maxPathSegments {
			return nil, fmt.Errorf("it has more than %d parts", maxPathSegments)
		}
		segment, after, err := cutSegment(rest)
		if err != nil {
			return nil, err
		}
		path, rest = append(path, segment), after
	}
	if path[0].Items != NoItems {
		return nil, errors.New("an object is not a list; begin with a field such as .spec")
	}
	return path, nil
}

func cutSegment(text string) (Segment, string, error) {
	switch {
	case strings.HasPrefix(text, "[*]"):
		return Segment{Items: EachItem}, text[3:], nil
	case strings.HasPrefix(text, "[0]"):
		return Segment{Items: FirstItem}, text[3:], nil
	case strings.HasPrefix(text, "['"), strings.HasPrefix(text, `["`):
		return cutQuoted(text)
	case strings.HasPrefix(text, ".['"):
		return cutQuoted(text[1:])
	case text[0] != '.':
		return Segment{}, "", fmt.Errorf("at %q it should go on with .name, ['name'], [*] or [0]", text)
	}
	name := text[1:]
	if end := strings.IndexAny(name, ".[]"); end >= 0 {
		name = name[:end]
	}
	if name == "" {
		return Segment{}, "", fmt.Errorf("at %q a name must follow the dot", text)
	}
	return Segment{Name: name}, text[1+len(name):], nil
}

func cutQuoted(text string) (Segment, string, error) {
	var name []byte
	for i := 2; i < len(text)-1; i++ {
		if text[i] == text[1] && text[i+1] == ']' {
			return Segment{Name: string(name)}, text[i+2:], nil
		}
		if text[i] == '\\' {
			i++
		}
		name = append(name, text[i])
	}
	return Segment{}, "", fmt.Errorf("at %q the closing %c] is missing", text, text[1])
}

// String spells the path as ParsePath reads it.
func (p Path) String() string {
	var text strings.Builder
	for _, segment := range p {
		switch segment.Items {
		case EachItem:
			text.WriteString("[*]")
		case FirstItem:
			text.WriteString("[0]")
		default:
			text.WriteString(carrier.PathSegment(segment.Name))
		}
	}
	return text.String()
}

// HasPrefix reports whether p is prefix or lies beneath it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

func (p Path) count(items Items) int {
	n := 0
	for _, segment := range p {
		if segment.Items == items {
			n++
		}
	}
	return n
}

func (p Path) inStatus() bool { return len(p) > 0 && p[0].Name == statusField }

const statusField = "status"

// envelopeFields are the top-level fields that are not part of Content.
var envelopeFields = []string{"apiVersion", "kind", "metadata"}
