package stored

import (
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
		fields := carrier.MissingFields(left, view.GetAnnotations()[key])
		if len(fields) == 0 {
			unknown = append(unknown, "the annotation "+key)
		}
		for _, field := range fields {
			unknown = append(unknown, field+" (in the annotation "+key+")")
		}
	}
	return unknown, nil
}

// DescribeUnknown names the unknown fields in a phrase that is safe to print.
func (o Object) DescribeUnknown() string {
	return "fields that this build does not know: " + printable.String(strings.Join(o.UnknownFields, ", "))
}
