package stored

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// takeUnknownCarried removes from hub the carriers that its converter left
// there for holding unknown fields, and names those fields.
func (f Format) takeUnknownCarried(hub kind.Object, version string) ([]string, error) {
	annotations := hub.GetAnnotations()
	if len(annotations) == 0 {
		return nil, nil
	}
	var unknown []string
	for _, key := range carrier.Keys(f.kind.Group) {
		left, ok := annotations[key]
		if !ok {
			continue
		}
		carrier.Strip(hub, f.kind.Group)
		view, err := f.kind.View(hub, version)
		if err != nil {
			return nil, err
		}
		// What this build would not write back is what it does not know.
		fields := missing(carriedFields(left), carriedFields(view.GetAnnotations()[key]), "")
		if len(fields) == 0 {
			unknown = append(unknown, "the annotation "+key)
		}
		for _, field := range fields {
			unknown = append(unknown, strings.TrimPrefix(field, ".")+" (in the annotation "+key+")")
		}
	}
	return unknown, nil
}

// carriedFields returns the fields of a carrier, and none for a malformed one.
func carriedFields(annotation string) any {
	var envelope struct {
		Fields any `json:"fields"`
	}
	_ = json.Unmarshal([]byte(annotation), &envelope)
	return envelope.Fields
}

// missing returns the paths that the JSON value all has and known lacks.
func missing(all, known any, path string) []string {
	var paths []string
	switch all := all.(type) {
	case map[string]any:
		known, _ := known.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if counterpart, ok := known[name]; ok {
				paths = append(paths, missing(all[name], counterpart, path+"."+name)...)
			} else {
				paths = append(paths, path+"."+name)
			}
		}
	case []any:
		known, _ := known.([]any)
		for i := range min(len(all), len(known)) {
			paths = append(paths, missing(all[i], known[i], fmt.Sprintf("%s[%d]", path, i))...)
		}
	}
	return paths
}

// DescribeUnknown names the unknown fields in a phrase that is safe to print.
func (o Object) DescribeUnknown() string {
	return "fields that this build does not know: " + printable.String(strings.Join(o.UnknownFields, ", "))
}
