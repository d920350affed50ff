package convert

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/strata/strata/internal/carrier"
)

// Carriers returns what must go with the view at a version for Open to give this object back.
func (w *Whole) Carriers(version string) Carriers {
	v := w.converter.version(version)
	if w.views == nil && v == w.origin {
		return Carriers{}
	}
	if known := w.carriers[v.index].Load(); known != nil {
		return *known
	}
	var spec, status carrier.Derived
	views, promotable := w.allViews(), false
	walk := newWalk(views, w.meta)
	for _, e := range v.outward {
		draft, _ := walk.draft(e)
		walk.arrive(e, draft)
		drafts, _ := fieldsOf(draft)
		if e.plan.same && isPlain(draft) && equalFields(drafts, views[e.to.index]) {
			continue
		}
		if p := e.plan.diffFields(drafts, views[e.to.index]); p != nil {
			promotable = promotable || e.plan.invitesPromotion(p)
			addVersion(&status, e.to.name, withField(nil, statusField, p.Fields[statusField]))
			if delete(p.Fields, statusField); len(p.Fields) > 0 {
				addVersion(&spec, e.to.name, p)
			}
		}
	}
	spec.Kept, status.Kept = w.keptIn(false), w.keptIn(true)
	if promotable {
		w.settle(v, &spec, &status)
	}
	carriers := Carriers{Spec: spec.Encode(), Status: status.Encode()}
	w.carriers[v.index].Store(&carriers)
	return carriers
}

func addVersion(d *carrier.Derived, version string, p *carrier.Patch) {
	if p == nil {
		return
	}
	if d.Versions == nil {
		d.Versions = map[string]*carrier.Patch{}
	}
	d.Versions[version] = p
}

func (w *Whole) keptIn(status bool) []carrier.Section {
	return slices.DeleteFunc(slices.Clone(w.kept), func(s carrier.Section) bool { return (s.Patch.Fields[statusField] != nil) != status })
}

// Carried is what an object's carriers have set at one version.
type Carried struct {
	Version string
	// Paths are spelled as in field errors, such as spec.steps[0].tty.
	Paths []string
	// Without is the view as it would be with no carriers.
	Without Content
}

// Carried returns the versions whose views owe something to the carriers given to Open or Import.
func (w *Whole) Carried() []Carried {
	if w.views == nil {
		return nil
	}
	var carried []Carried
	for i, without := range w.converter.newWhole(w.origin, w.content, w.meta).allViews() {
		if paths := changedPaths(without, w.views[i], "", nil); len(paths) > 0 {
			carried = append(carried, Carried{Version: w.converter.versions[i].name, Paths: paths, Without: without})
		}
	}
	return carried
}

func changedPaths(a, b any, path string, found []string) []string {
	if equal(a, b) {
		return found
	}
	if these, ok := a.(map[string]any); ok {
		if those, ok := b.(map[string]any); ok {
			names := slices.AppendSeq(slices.Collect(maps.Keys(these)), maps.Keys(those))
			slices.Sort(names)
			for _, name := range slices.Compact(names) {
				found = changedPaths(get(these, name), get(those, name), path+"."+name, found)
			}
			return found
		}
	}
	these, _ := a.([]any)
	if those, _ := b.([]any); len(these) == len(those) && len(these) > 0 {
		for i := range these {
			found = changedPaths(these[i], those[i], path+"["+strconv.Itoa(i)+"]", found)
		}
		return found
	}
	return append(found, strings.TrimPrefix(path, "."))
}
