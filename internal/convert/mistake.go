package convert

import (
	"fmt"

	"github.com/strata/strata/internal/support/jsontree"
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

func briefJSON(value any) string { return fmt.Sprintf("%.100s", jsontree.Text(value)) }

func (s *fieldSchema) describe() string {
	switch s.typ {
	case "":
		return "of any type"
	case "array":
		if s.items.typ == "" || s.items.typ == intOrString {
			return "a list"
		}
		return "a list of " + s.items.typ + "s"
	case "object", "integer", intOrString:
		if len(s.fields) == 0 && s.additional != nil && s.additional != anySchema {
			return "a map"
		}
		return "an " + s.typ
	}
	return "a " + s.typ
}
