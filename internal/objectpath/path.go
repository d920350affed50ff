// Package objectpath has the one type for the path of a field in an object, as
// rules, reports and errors name it. It imports nothing else of Strata.
package objectpath

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path is the path of a field from the root of an object.
type Path []Segment

// Segment is one part of a Path: a field's name, or items of a list.
type Segment struct {
	Name  string
	Items Items
	// Position is that of the item, if Items is OneItem.
	Position int
}

// Item returns the segment for the item at a position in one object's list.
func Item(position int) Segment { return Segment{Items: OneItem, Position: position} }

// Items says which items of a list a Segment stands for.
type Items uint8

const (
	// NoItems marks a segment that names a field.
	NoItems Items = iota
	// EachItem is [*].
	EachItem
	// FirstItem is [0].
	FirstItem
	// OneItem is the item at a position in one object's list. No rule names it.
	OneItem
)

const maxPathSegments = 100

// Parse reads a path such as .spec.ports[*].labels['a.b'].
func Parse(text string) (Path, error) {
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

// OfError reads a path as a field error of Kubernetes spells it, such as spec.ports[0].labels[a.b].
// That spelling has no quotes, so a field's name ends at the first dot.
func OfError(text string) (path Path) {
	for text = strings.TrimLeft(text, "."); text != ""; text = strings.TrimLeft(text, ".") {
		if inner, isBracket := strings.CutPrefix(text, "["); isBracket {
			inner, text, _ = strings.Cut(inner, "]")
			if position, err := strconv.Atoi(inner); err == nil {
				path = append(path, Item(position))
			} else {
				path = append(path, Segment{Name: inner})
			}
			continue
		}
		end := strings.IndexAny(text+".", ".[")
		path, text = append(path, Segment{Name: text[:end]}), text[end:]
	}
	return path
}

// String spells the path as Parse reads it.
func (p Path) String() string {
	var text strings.Builder
	for _, segment := range p {
		switch segment.Items {
		case EachItem:
			text.WriteString("[*]")
		case FirstItem:
			text.WriteString("[0]")
		case OneItem:
			text.WriteString("[" + strconv.Itoa(segment.Position) + "]")
		default:
			text.WriteString(SpellName(segment.Name))
		}
	}
	return text.String()
}

// HasPrefix reports whether p is prefix or lies beneath it.
func (p Path) HasPrefix(prefix Path) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], prefix)
}

// CommonParent returns the longest path beneath which all the given ones lie.
func CommonParent(paths []Path) Path {
	parent := paths[0]
	for slices.ContainsFunc(paths, func(p Path) bool { return len(p) == len(parent) || !p.HasPrefix(parent) }) {
		parent = parent[:len(parent)-1]
	}
	return slices.Clip(parent)
}

// Count returns how many of the path's segments stand for the given items.
func (p Path) Count(items Items) int {
	n := 0
	for _, segment := range p {
		if segment.Items == items {
			n++
		}
	}
	return n
}

// InStatus reports whether the path is the status or lies in it.
func (p Path) InStatus() bool { return len(p) > 0 && p[0].Name == "status" }

// UpToList returns the path of the list that the nth [*] runs over.
func (p Path) UpToList(n int) Path {
	for i, segment := range p {
		if segment.Items == EachItem {
			if n == 0 {
				return p[:i]
			}
			n--
		}
	}
	return p
}

// WithPositions spells a path as a field error does, with positions for its first [*].
func (p Path) WithPositions(positions []int) string {
	text := ""
	for i, segment := range p {
		if segment.Items == EachItem && len(positions) > 0 {
			text, positions = text+"["+strconv.Itoa(positions[0])+"]", positions[1:]
		} else {
			text += p[i : i+1].String()
		}
	}
	if text != "" && text[0] == '.' {
		return text[1:]
	}
	return text
}

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// SpellName spells a field's name as a part of a path: .name, or ['a.b'].
func SpellName(name string) string {
	if name == "" || strings.ContainsAny(name, `.[]'" `) {
		return "['" + quoteEscaper.Replace(name) + "']"
	}
	return "." + name
}

// IsEnvelope reports whether a top-level field is one that every kind has: apiVersion, kind or metadata.
func IsEnvelope(name string) bool {
	return name == "apiVersion" || name == "kind" || name == "metadata"
}

// Within reports whether a path is parent or lies beneath it. Both are spelled as in field errors.
func Within(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Rename applies the longest entry that names a path or a parent of it. All are spelled as in field errors.
func Rename(path string, renames map[string]string) string {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if renamed, ok := renames[path[:end]]; ok {
			return renamed + path[end:]
		}
	}
	return path
}
