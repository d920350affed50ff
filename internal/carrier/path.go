package carrier

import "strings"

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// PathSegment spells a field's name as a part of a path: .name, or ['a.b'].
func PathSegment(name string) string {
	if name == "" || strings.ContainsAny(name, `.[]'" `) {
		return "['" + quoteEscaper.Replace(name) + "']"
	}
	return "." + name
}

func withoutDot(path string) string { return strings.TrimPrefix(path, ".") }
