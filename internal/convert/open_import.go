package convert

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/support/jsontree"
)

// Import is Open for a view that a client sends to create an object, which may
// be an edited export or a forgery. Entries that an edit has outdated are dropped.
// The caller validates what Carried returns.
//
// The visible fields always count. An entry that contradicts them is a
// *carrier.Error in format 2. In format 3 it gives way, as a server writes that
// format too when a change of the files has left two versions disagreeing.
// An entry for what no version has is a *carrier.Error in both.
func (c *Converter) Import(version string, content Content, meta *metav1.ObjectMeta, carriers Carriers) (*Whole, error) {
	return c.open(version, content, meta, carriers, fromClient)
}

// reconcile checks the view that the entries have given an edge's target against the versions on the way
// there, and returns the view to use. without is what the view would be with no entries.
func (o *opener) reconcile(e *edge, without, view Content, entries []carrierEntry) (Content, error) {
	nearer := walk{views: o.views, meta: o.meta, format2: o.format2}
	contradicted := o.converter.contradictions(nearer, o.origin, e.to, without, view)
	if len(contradicted) == 0 {
		return view, nil
	}
	for _, entry := range entries {
		if entry.Version == e.to.name && entry.format == carrier.Format2 && e.target.couldContradict(entry.Patch) {
			return nil, entry.refusal("what it holds for %s contradicts %s", e.to.name, contradicted[0])
		}
	}
	// Write the carried view, and then write the nearer views again as they are.
	views := slices.Clone(o.views)
	views[e.to.index] = without
	views, _, errs := o.converter.propagateWrite(views, o.meta, e.to, view, o.meta)
	for _, back := range o.converter.route(e.to, o.origin) {
		if errs == nil {
			views, _, errs = o.converter.propagateWrite(views, o.meta, back.to, o.views[back.to.index], o.meta)
		}
	}
	if errs != nil || len(o.converter.contradictions(nearer, o.origin, e.to, without, views[e.to.index])) > 0 {
		return without, nil
	}
	return views[e.to.index], nil
}

// contradictions returns what would change between origin and v, as "PATH at VERSION", if a client at v
// turned without into view. A default that either end shows need not be a value that anybody wrote, so it
// contradicts nothing. Nor does the lack of a parent that would hold only defaults.
func (c *Converter) contradictions(nearer walk, origin, v *version, without, view Content) []string {
	route := c.route(origin, v)
	target := route[len(route)-1].target
	without = target.withoutDefaultOnlyParents(without, view).(Content)
	changed := c.wouldChange(nearer, origin, v, without, view)
	if len(changed) == 0 {
		return nil
	}
	written := v.root.withoutDefaults(view, []roundTrip{{expected: view, actual: without}}).(Content)
	keepIfChangedFrom := func(base Content) {
		evenSo := sets.New(c.wouldChange(nearer, origin, v, base, written)...)
		changed = slices.DeleteFunc(changed, func(path string) bool { return !evenSo.Has(path) })
	}
	convertedBy := func(w walk) Content {
		var draft any
		for _, e := range route {
			draft, _ = w.cross(e)
		}
		return target.withoutDefaultOnlyParents(target.conform(draft), view).(Content)
	}
	keepIfChangedFrom(without)
	keepIfChangedFrom(convertedBy(nearer.restartWith(origin, origin.root.withoutAnyDefault(nearer.views[origin.index]))))
	if len(route) > 1 && slices.ContainsFunc(route, func(e *edge) bool { return e.hasTwoSidedDefault() || e.back.hasTwoSidedDefault() }) {
		// The origin's value may be a rule's default for a field that a version in between has unset.
		// The drafts of format 2 leave out such a value, as they follow the views in between.
		byViews := nearer.restartWith(origin, nearer.views[origin.index])
		byViews.format2 = true
		keepIfChangedFrom(convertedBy(byViews))
	}
	return changed
}

// withoutDefaultOnlyParents returns derived without the objects that view lacks and that hold only defaults.
func (s *fieldSchema) withoutDefaultOnlyParents(derived, view any) any {
	if s == nil || equal(derived, view) {
		return derived
	}
	switch derived := derived.(type) {
	case map[string]any:
		edited, bare := mapEditor{fields: derived}, true
		for name, field := range derived {
			rest := s.field(name).withoutDefaultOnlyParents(field, fieldOf(view, name))
			edited.set(name, rest)
			bare = bare && (rest == absent || equal(rest, s.field(name).defaultValue()))
		}
		if bare && (view == absent || s.showsDefault(view)) {
			return view
		}
		return edited.result()
	case []any:
		shown, _ := view.([]any)
		items := slices.Clone(derived)
		for i, position := range s.locate(derived, shown) {
			if position != unpaired {
				items[i] = s.items.withoutDefaultOnlyParents(items[i], shown[position])
			}
		}
		return items
	}
	return derived
}

func (c *Converter) wouldChange(nearer walk, origin, v *version, from, to Content) (changed []string) {
	before, after := nearer.restartWith(v, from), nearer.restartWith(v, to)
	for _, e := range c.route(v, origin) {
		base, _ := before.cross(e)
		next, _ := after.cross(e)
		view := nearer.views[e.to.index]
		merged := new(merger).merge(e.target.conform(base), e.target.conform(next), view, e.target)
		for _, path := range changedPaths(e.target.withoutDefaultOnlyParents(view, merged), e.target.withoutDefaultOnlyParents(merged, view)) {
			changed = append(changed, path+" at "+e.to.name)
		}
	}
	return changed
}

// neighboursDisagree reports whether Import would refuse these patches of the
// versions next to v. Only a change of the files brings that about.
func (w *Whole) neighboursDisagree(v *version, p patches) bool {
	return slices.ContainsFunc(v.edges, func(e *edge) bool {
		if !e.target.couldContradict(p.spec.Versions[e.to.name]) && !e.target.couldContradict(p.status.Versions[e.to.name]) {
			return false
		}
		views := w.allViews()
		walk := newWalk(views, w.meta)
		draft, _ := walk.cross(e)
		return len(w.converter.contradictions(walk, v, e.to, e.target.conform(draft).(Content), views[e.to.index])) > 0
	})
}

// couldContradict reports whether p does more than spell a value, at a field to which the edge's source leads.
func (s *fieldSchema) couldContradict(p *carrier.Patch) bool {
	if s == nil || p == nil || s.noSource {
		return false
	}
	for name, field := range p.Fields {
		if s.field(name).couldContradict(field) {
			return true
		}
	}
	for _, item := range p.Items {
		if s.items.couldContradict(item) {
			return true
		}
	}
	return p.Op == carrier.Hidden || p.Op == carrier.Absent || len(p.Extra) > 0
}

// changedPaths returns where two values differ, spelled as in field errors.
func changedPaths(a, b any) []string { return appendChangedPaths(nil, a, b, "") }

func appendChangedPaths(found []string, a, b any, path string) []string {
	if equal(a, b) {
		return found
	}
	if these, ok := a.(map[string]any); ok {
		if those, ok := b.(map[string]any); ok {
			for _, name := range jsontree.Names(these, those) {
				found = appendChangedPaths(found, get(these, name), get(those, name), path+"."+name)
			}
			return found
		}
	}
	these, _ := a.([]any)
	if those, _ := b.([]any); len(these) == len(those) && len(these) > 0 {
		for i := range these {
			found = appendChangedPaths(found, these[i], those[i], path+"["+strconv.Itoa(i)+"]")
		}
		return found
	}
	return append(found, strings.TrimPrefix(path, "."))
}
