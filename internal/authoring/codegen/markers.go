package codegen

import (
	"cmp"
	"fmt"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"github.com/strata/strata/internal/support/printable"
)

// checkMarkers refuses the markers of kubebuilder, which the Kubernetes
// generators would pass over in silence. One may stay beside its replacement.
func checkMarkers(files []string) error {
	var found []string
	positions := token.NewFileSet()
	for _, name := range files {
		file, err := parser.ParseFile(positions, name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, group := range file.Comments {
			rules := 0
			for _, comment := range group.List {
				marker := strings.TrimSpace(strings.TrimPrefix(comment.Text, "//"))
				if !strings.HasPrefix(marker, "+kubebuilder:") {
					continue
				}
				if advice := adviseOn(marker, group.Text(), &rules); advice != "" {
					found = append(found, fmt.Sprintf("%s:%d: %s\n\t%s", relative(name), positions.Position(comment.Pos()).Line, printable.String(marker), advice))
				}
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return fmt.Errorf("the generators do not read kubebuilder's markers, so these would have no effect:\n%s\n"+
		"Keep the cel markers of one comment together", strings.Join(found, "\n"))
}

// declaredInGo has the markers whose place is taken by a field of a declaration.
var declaredInGo = map[string]string{
	"printcolumn":        "registry.Version.Columns",
	"selectablefield":    "registry.Version.Fields",
	"deprecatedversion":  "registry.Version.Deprecation",
	"storageversion":     "registry.Kind.StorageVersion",
	"subresource:status": "registry.Kind.Status",
	"subresource:scale":  "registry.Kind.Scale",
	"resource":           "registry.Kind.Plural, ShortNames, Categories and ClusterScoped",
}

// adviseOn says what to do about a marker, or nothing if it may stay. rules
// counts the CEL rules in its comment.
func adviseOn(marker, comment string, rules *int) string {
	name, arguments := parseMarker(marker)
	if field, ok := declaredInGo[name]; ok {
		return "remove it, and set " + field
	}
	switch name {
	case "rbac", "webhook", "scaffold:imports":
		return "" // These are about a controller.
	case "unservedversion":
		return "remove it, and turn the version off with --runtime-config"
	case "pruning:PreserveUnknownFields", "validation:XPreserveUnknownFields", "validation:Schemaless", "validation:EmbeddedResource":
		return "remove it, and give the field the type runtime.RawExtension"
	case "validation:XIntOrString":
		return "remove it, and give the field the type intstr.IntOrString"
	}
	replacements := replace(name, arguments, rules)
	if len(replacements) == 0 {
		return "remove it: it has no counterpart, so put any check in registry.Kind.Validate"
	}
	lines := strings.Split(comment, "\n")
	if name == "validation:Enum" && slices.Contains(lines, "+enum") {
		return ""
	}
	if !slices.ContainsFunc(replacements, func(r string) bool { return !slices.Contains(lines, r) }) {
		return ""
	}
	advice := "write instead: // " + strings.Join(replacements, "\n\t               // ")
	if name == "validation:Enum" {
		advice += "\n\tor give it a string type marked +enum, with a constant for each value"
	}
	return advice
}

// withNamedArguments matches the markers whose arguments follow a colon, as in printcolumn:name=Age.
var withNamedArguments = regexp.MustCompile(`^(validation:(?:items:)?XValidation|printcolumn|selectablefield|deprecatedversion|subresource:scale|resource|rbac|webhook):(.*)`)

func parseMarker(marker string) (name, arguments string) {
	marker = strings.TrimPrefix(marker, "+kubebuilder:")
	if parts := withNamedArguments.FindStringSubmatch(marker); parts != nil {
		return parts[1], parts[2]
	}
	name, arguments, _ = strings.Cut(marker, "=")
	return strings.TrimSuffix(name, ":"), arguments
}

// replace returns the markers that mean the same to the Kubernetes generators.
func replace(name, arguments string, rules *int) []string {
	switch name {
	case "object:root":
		return []string{"+k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object"}
	case "object:generate":
		if arguments == "false" {
			return []string{"+k8s:deepcopy-gen=false"}
		}
		return []string{"+k8s:deepcopy-gen=package"}
	case "default":
		return []string{"+default=" + asJSON(arguments)}
	case "validation:Optional":
		return []string{"+optional"}
	case "validation:Required":
		return []string{"+required"}
	}
	keyword, ok := strings.CutPrefix(name, "validation:")
	if !ok {
		return nil
	}
	prefix := "+k8s:validation:"
	rule := fmt.Sprintf("%scel[%d]:", prefix, *rules)
	if ofItems, ok := strings.CutPrefix(keyword, "items:"); ok && ofItems != "Enum" && ofItems != "XValidation" {
		keyword, prefix = ofItems, prefix+"items:"
	}
	switch keyword {
	case "Minimum", "Maximum", "ExclusiveMinimum", "ExclusiveMaximum", "MultipleOf", "MinLength", "MaxLength",
		"MinItems", "MaxItems", "UniqueItems", "MinProperties", "MaxProperties":
		return []string{prefix + strings.ToLower(keyword[:1]) + keyword[1:] + "=" + cmp.Or(arguments, "true")}
	case "Pattern":
		return []string{prefix + "pattern=" + asString(arguments)}
	case "Enum":
		// openapi-gen parses an enum marker, and then leaves it out.
		*rules++
		values := asList(strings.Trim(arguments, "{}"))
		return []string{rule + "rule=" + asString("self in "+values), rule + "message=" + asString("must be one of "+values)}
	case "XValidation":
		var markers []string
		for _, argument := range namedArgument.FindAllStringSubmatch(arguments, -1) {
			markers = append(markers, rule+argument[1]+"="+asJSON(argument[2]))
		}
		if !slices.ContainsFunc(markers, func(marker string) bool { return strings.HasPrefix(marker, rule+"message") }) {
			markers = append(markers, rule+`message="is not valid"`) // openapi-gen wants one.
		}
		*rules++
		return markers
	}
	return nil
}
