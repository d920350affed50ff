package codegen

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// kubebuilder spells a value bare, in either kind of Go quotes, or as a list
// with semicolons or in braces. The Kubernetes generators take JSON.

const quotedValue = `"(?:[^"\\]|\\.)*"|` + "`[^`]*`"

var (
	namedArgument = regexp.MustCompile(`(\w+)=(` + quotedValue + `|[^,]*)`)
	listItem      = regexp.MustCompile(quotedValue + `|[^,;\s][^,;]*`)
	objectStart   = regexp.MustCompile(`^\{\s*"?[\w.-]+"?\s*:`)
)

func asJSON(value string) string {
	inBraces, opens := strings.CutPrefix(value, "{")
	switch {
	case json.Valid([]byte(value)):
		return value
	case objectStart.MatchString(value):
		if object, err := yaml.YAMLToJSON([]byte(value)); err == nil {
			return string(object)
		}
	case opens:
		return asList(strings.TrimSuffix(inBraces, "}"))
	}
	return asString(value)
}

func asList(items string) string {
	values := listItem.FindAllString(items, -1)
	for i, value := range values {
		values[i] = asJSON(strings.TrimSpace(value))
	}
	return "[" + strings.Join(values, ",") + "]"
}

func asString(value string) string {
	if text, err := strconv.Unquote(value); err == nil {
		value = text
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // A string always encodes.
	return strings.TrimSpace(out.String())
}
