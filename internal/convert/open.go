package convert

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
)

// Open returns the object that a stored view and its carriers stand for. content
// is pruned and defaulted. Carried values that the present definitions cannot
// place are kept, and Unknown names them. A malformed carrier is a *carrier.Error.
func (c *Converter) Open(version string, content Content, meta *metav1.ObjectMeta, carriers Carriers) (*Whole, error) {
	return c.open(version, content, meta, carriers, false)
}

// Import is Open for a view that a client sends to create an object, which may
// be an edited export or a forgery. Entries that an edit has outdated are dropped.
// A carrier that holds what no version has, or contradicts the view, is a
// *carrier.Error. The caller validates what Carried returns.
func (c *Converter) Import(version string, content Content, meta *metav1.ObjectMeta, carriers Carriers) (*Whole, error) {
	return c.open(version, content, meta, carriers, true)
}

func (c *Converter) open(name string, content Content, meta *metav1.ObjectMeta, carriers Carriers, imported bool) (*Whole, error) {
	origin := c.byName[name]
	if origin == nil {
		return nil, fmt.Errorf("%s has no version %q", c.kind, name)
	}
	w := c.newWhole(origin, content, meta)
	if carriers == (Carriers{}) {
		return w, nil
	}
	o := opener{Whole: w, imported: imported}
	if err := o.decode(carrier.SpecKey(c.kind.Group), carriers.Spec, false); err != nil {
		return nil, err
	}
	if err := o.decode(carrier.StatusKey(c.kind.Group), carriers.Status, true); err != nil {
		return nil, err
	}
	if err := o.open(); err != nil {
		return nil, err
	}
	return w, nil
}

// entry is a section of a carrier that has yet to be placed.
type entry struct {
	carrier.Section
	key string
	// live is false for a section that an earlier write has only passed on.
	live    bool
	settled bool
}

// opener fills a Whole's views from its carriers.
type opener struct {
	*Whole
	imported bool
	entries  []entry
}

func (o *opener) decode(key, value string, status bool) error {
	derived, err := carrier.DecodeDerived(key, value)
	if err != nil {
		return err
	}
	for i, section := range derived.Sections() {
		for name := range section.Patch.Fields {
			if (name == statusField) != status || slices.Contains(envelopeFields, name) {
				return &carrier.Error{Key: key, Err: fmt.Errorf("it may not hold %.40q", name)}
			}
		}
		e := entry{Section: section, key: key, settled: derived.Settled && !o.imported, live: i < len(derived.Versions) && section.Version != o.origin.name}
		if !o.imported || e.live && o.converter.byName[e.Version] != nil {
			o.entries = append(o.entries, e)
		} else if names := carrier.HiddenFields(section); len(names) > 0 {
			return e.refusal("it holds %.200q of version %.40q, for which there is no place now", names[0], e.Version)
		}
	}
	return nil
}

func (e entry) refusal(format string, args ...any) error {
	return &carrier.Error{Key: e.key, Err: fmt.Errorf(format, args...)}
}

func (o *opener) open() error {
	o.views = make([]Content, len(o.converter.versions))
	o.views[o.origin.index] = o.content
	for i, e := range o.entries {
		if e.Version == o.origin.name {
			o.views[o.origin.index], o.entries[i].Patch = (&restorer{onView: true}).restoreRoot(o.views[o.origin.index], nil, e.Patch, o.origin.shape)
		}
	}
	walk := newWalk(o.views, o.meta)
	for _, e := range o.origin.outward {
		draft, failures := walk.draft(e)
		o.failures = append(o.failures, failures...)
		if err := o.place(e, draft); err != nil {
			return err
		}
		walk.arrive(e, draft)
	}
	for _, e := range o.entries {
		if e.Patch != nil && !o.imported {
			o.kept = append(o.kept, e.Section)
		}
	}
	return nil
}

// place fills the view at the end of an edge, and leaves in the entries what found no place.
func (o *opener) place(e *edge, draft any) error {
	before := slices.Clone(o.entries)
	view, linked, err := o.restoreView(e, draft, o.entries, nil)
	if err != nil {
		return err
	}
	switch {
	case linked != nil && o.imported:
		source := o.views[e.from.index]
		if implied := o.impliedSource(e, draft, view, before, isLinked); !equalFields(implied, source) {
			return linked.refusal("what it holds for %s contradicts %s at %s", e.to.name, changedPaths(source, implied, "", nil)[0], e.from.name)
		}
	case linked != nil:
		o.promote(e.from, o.impliedSource(e, draft, view, before, couldBePromoted))
	}
	o.views[e.to.index] = view
	return nil
}

// restoreView also returns an entry that set something which the edge's source has a say in, if any did.
func (o *opener) restoreView(e *edge, draft any, entries []entry, withhold func(*carrier.Patch, *shape) bool) (view Content, linked *entry, err error) {
	view = e.plan.conform(draft).(Content)
	drafts, _ := fieldsOf(draft)
	patched := map[string]bool{}
	for _, foreign := range []bool{false, true} {
		for i, entry := range entries {
			if entry.Patch == nil || !foreign && entry.Version != e.to.name || foreign && !o.inherits(e.to, entry) {
				continue
			}
			r := &restorer{together: entry.live && !o.imported, foreign: foreign}
			if !entry.settled {
				r.withhold = withhold
			}
			for name := range entry.Patch.Fields {
				r.onView, patched[name] = r.onView || patched[name], true
			}
			view, entries[i].Patch = r.restoreRoot(view, drafts, entry.Patch, e.plan)
			if r.linked && !entry.settled {
				linked = &entry
			}
			if o.imported && r.unknown != nil {
				return nil, nil, entry.refusal("it holds something at %.200q that version %s does not have", r.unknown.WithPositions(nil), e.to.name)
			}
			if o.imported && r.inDoubt != nil {
				return nil, nil, &carrier.Error{Key: entry.key, Err: errors.New(o.converter.explain(clash{list: r.inDoubt}, e.to, o.origin).Error())}
			}
		}
	}
	return view, linked, nil
}

// inherits reports whether an entry is for a removed version through which v used
// to be reached. Its fields then went on to v by name, and they still do.
func (o *opener) inherits(v *version, e entry) bool {
	return e.live && o.converter.byName[e.Version] == nil &&
		(compareVersions(o.origin.name, e.Version) < 0) == (compareVersions(e.Version, v.name) < 0)
}

// restoreRoot patches the top-level fields of view that p names, from drafts or else from the view itself.
func (r *restorer) restoreRoot(view Content, drafts map[string]any, p *carrier.Patch, s *shape) (restored Content, rest *carrier.Patch) {
	if r.onView {
		drafts = view
	}
	restored = make(Content, len(view)+1)
	maps.Copy(restored, view)
	for name, field := range p.Fields {
		value, left := r.restoreChild(Segment{Name: name}, get(drafts, name), field, s.field(name))
		set(restored, name, value)
		rest = withField(rest, name, left)
	}
	return restored, rest
}
