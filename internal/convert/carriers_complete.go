package convert

import (
	"slices"
	"strings"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/support/jsontree"
)

// etcd keeps the rules that wrote a value, but it cannot keep a step in Go, and
// the step leaves the program when one of its versions does. So where such a step
// lies on the way to a distant version, a stored value also holds that version's
// complete view, as its plain difference from the stored one.

// completeSuffix makes the name of such a section from that of its version.
const completeSuffix = " in full"

// maxCompleteBytes keeps these sections from taking a value past what etcd accepts.
const maxCompleteBytes = 384 << 10

func (w *Whole) addCompleteViews(stored *version, p *patches) {
	budget := maxCompleteBytes
	for _, e := range stored.outward[len(stored.edges):] {
		if !slices.ContainsFunc(w.converter.route(stored, e.to), func(e *edge) bool { return e.function != nil }) {
			continue
		}
		size := 0
		patch := plainDiff(w.At(stored.name), w.At(e.to.name), &size)
		if patch == nil {
			// The section must be there even if the views are the same. No view has this field.
			patch = withField(nil, "", &carrier.Patch{Op: carrier.Absent})
		}
		if size <= budget {
			budget -= size
			spec, status := splitStatus(patch)
			if spec != nil {
				p.spec.Kept = append(p.spec.Kept, carrier.Section{Version: e.to.name + completeSuffix, Patch: spec})
			}
			if status != nil {
				p.status.Kept = append(p.status.Kept, carrier.Section{Version: e.to.name + completeSuffix, Patch: status})
			}
		}
	}
}

// plainDiff returns the patch that turns one value into another, field by field
// and with no schema. It adds the size of the values in it to size.
func plainDiff(from, to any, size *int) (p *carrier.Patch) {
	these, wasObject := from.(map[string]any)
	those, isObject := to.(map[string]any)
	switch {
	case equal(from, to):
		return nil
	case to == absent:
		return &carrier.Patch{Op: carrier.Absent}
	case !wasObject || !isObject:
		*size += sizeOf(to)
		return &carrier.Patch{Op: carrier.Spelled, Value: to}
	}
	for _, name := range jsontree.Names(these, those) {
		p = withField(p, name, plainDiff(get(these, name), get(those, name), size))
	}
	return p
}

// plainPatch undoes plainDiff.
func plainPatch(from any, p *carrier.Patch) any {
	switch {
	case p.Op == carrier.Absent:
		return absent
	case p.Fields == nil:
		return p.Value
	}
	fields, _ := from.(map[string]any)
	edited := mapEditor{fields: fields}
	for name, field := range p.Fields {
		edited.set(name, plainPatch(get(fields, name), field))
	}
	return edited.result()
}

func isComplete(section carrier.Section) bool {
	return strings.HasSuffix(section.Version, completeSuffix)
}

// completeView returns nil if the sections do not hold that version's.
func completeView(stored Content, version string, sections []carrier.Section) (view Content) {
	for _, section := range sections {
		if section.Version == version+completeSuffix {
			if view == nil {
				view = stored
			}
			view = plainPatch(view, section.Patch).(Content)
		}
	}
	return view
}
