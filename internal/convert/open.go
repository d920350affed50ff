package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
)

// Open returns the object that a view stands for, with the carriers that Carriers
// or Stored gave under the same definitions. content is pruned and defaulted. A
// malformed carrier is a *carrier.Error.
func (c *Converter) Open(version string, content Content, meta *metav1.ObjectMeta, carriers Carriers) (*Whole, error) {
	return c.open(version, content, meta, carriers, fromSameFiles)
}

// OpenUnnamed is Open for a stored value that does not say which definitions wrote
// it. It places each carried value as well as these allow. The rest is kept, and
// Unknown names it.
func (c *Converter) OpenUnnamed(version string, content Content, meta *metav1.ObjectMeta, carriers Carriers) (*Whole, error) {
	if v := c.byName[version]; v != nil && v.hasDistantVersions() && carriers == (Carriers{}) {
		carriers.Spec = carrier.EmptyFormat2
	}
	return c.open(version, content, meta, carriers, fromUnknownFiles)
}

// carrierSource says where carriers come from, and so how far they can be trusted.
type carrierSource int

const (
	fromSameFiles carrierSource = iota
	fromUnknownFiles
	fromClient
	fromKubeAPIServer
)

func (c *Converter) open(name string, content Content, meta *metav1.ObjectMeta, carriers Carriers, from carrierSource) (*Whole, error) {
	origin := c.byName[name]
	if origin == nil {
		return nil, fmt.Errorf("%s has no version %q", c.kind, name)
	}
	w := c.newWhole(origin, content, meta)
	if carriers == (Carriers{}) {
		return w, nil
	}
	specKey, statusKey := carrier.SpecKey(c.kind.Group), carrier.StatusKey(c.kind.Group)
	spec, specErr := carrier.DecodeDerived(specKey, carriers.Spec)
	status, statusErr := carrier.DecodeDerived(statusKey, carriers.Status)
	if err := cmp.Or(specErr, statusErr); err != nil {
		return nil, err
	}
	o := opener{Whole: w, source: from, format2: true, unchained: c.unchain(spec, status)}
	if err := o.addEntries(specKey, spec, false); err != nil {
		return nil, err
	}
	if err := o.addEntries(statusKey, status, true); err != nil {
		return nil, err
	}
	if err := o.open(); err != nil {
		return nil, err
	}
	return w, nil
}

// carrierEntry is a section of a carrier that has yet to be placed.
type carrierEntry struct {
	carrier.Section
	key    string
	format int
	// live is false for a section that an earlier write has only passed on.
	live bool
	// settled means that the section's values must not be promoted.
	settled bool
}

// opener fills a Whole's views from its carriers.
type opener struct {
	*Whole
	source  carrierSource
	format2 bool
	entries []carrierEntry
	// complete holds the sections that addCompleteViews wrote.
	complete []carrier.Section
	// unchained means that the entries skip the versions in between (carriers_direct.go).
	unchained bool
}

func (o *opener) addEntries(key string, derived carrier.Derived, status bool) error {
	o.format2 = o.format2 && derived.Format != carrier.Format3
	for i, section := range derived.Sections() {
		for name := range section.Patch.Fields {
			if (name == statusField) != status || slices.Contains(envelopeFields, name) {
				return &carrier.Error{Key: key, Err: fmt.Errorf("it may not hold %.40q", name)}
			}
		}
		e := carrierEntry{Section: section, key: key, format: derived.Format, settled: derived.Settled, live: i < len(derived.Versions) && section.Version != o.origin.name}
		switch hasVersion := e.live && o.converter.byName[e.Version] != nil; {
		case isComplete(section):
			// A release that does not know these sections passes them on unchanged, so they may be stale.
			if o.source == fromSameFiles {
				o.complete = append(o.complete, section)
			}
		case hasVersion || o.source == fromUnknownFiles || o.source == fromKubeAPIServer:
			o.entries = append(o.entries, e)
		case o.source == fromSameFiles:
			o.kept = append(o.kept, section)
		default:
			if names := carrier.HiddenFields(section); len(names) > 0 {
				return e.refusal("it holds %.200q of version %.40q, for which there is no place now", names[0], e.Version)
			}
		}
	}
	return nil
}

func (e carrierEntry) refusal(format string, args ...any) error {
	return &carrier.Error{Key: e.key, Err: fmt.Errorf(format, args...)}
}

func (o *opener) open() error {
	o.views = make([]Content, len(o.converter.versions))
	o.views[o.origin.index] = o.content
	for i, e := range o.entries {
		if e.Version == o.origin.name && o.source != fromKubeAPIServer {
			o.views[o.origin.index], o.entries[i].Patch = (&restorer{onView: true}).restoreRoot(o.views[o.origin.index], nil, e.Patch, o.origin.root)
		}
	}
	walk := newWalk(o.views, o.meta)
	walk.format2 = o.format2
	unpatched := walk
	if o.unchained {
		unpatched = o.converter.deriveFrom(o.origin, o.content, o.meta)
	}
	for _, e := range o.origin.outward {
		draft, failures := walk.cross(e)
		o.failures = append(o.failures, failures...)
		if o.unchained {
			draft = unpatched.incoming[e.to.index].draft
		}
		if view := completeView(o.content, e.to.name, o.complete); view != nil {
			o.views[e.to.index] = view
			o.entries = slices.DeleteFunc(o.entries, func(entry carrierEntry) bool { return entry.Version == e.to.name })
		} else if err := o.fillView(e, draft); err != nil {
			return err
		}
	}
	for _, e := range o.entries {
		if e.Patch != nil && o.source != fromClient {
			o.kept = append(o.kept, e.Section)
		}
	}
	return nil
}

// fillView fills the view at the end of an edge, and leaves in the entries what found no place.
func (o *opener) fillView(e *edge, draft any) error {
	before := slices.Clone(o.entries)
	view, promotable, err := o.restoreView(e, draft, o.entries, nil)
	switch {
	case err != nil:
	case o.source == fromClient && slices.ContainsFunc(before, func(entry carrierEntry) bool { return entry.Version == e.to.name }):
		view, err = o.reconcile(e, e.target.conform(draft).(Content), view, before)
	case o.source == fromUnknownFiles && promotable:
		o.promote(e.from, o.impliedSource(e, draft, view, before))
	}
	o.views[e.to.index] = view
	return err
}

// restoreView applies the entries for an edge's target to its draft. It also reports whether one of them
// set something that the edge's source may show too.
func (o *opener) restoreView(e *edge, draft any, entries []carrierEntry, withhold func(*carrier.Patch, *fieldSchema) bool) (view Content, promotable bool, err error) {
	view = e.target.conform(draft).(Content)
	drafts, _ := fieldsOf(draft)
	patched := map[string]bool{}
	for _, ofRemovedVersion := range []bool{false, true} {
		for i, entry := range entries {
			if entry.Patch == nil || !ofRemovedVersion && entry.Version != e.to.name || ofRemovedVersion && !o.inherits(e.to, entry) {
				continue
			}
			r := o.restorerFor(entry, ofRemovedVersion)
			if !entry.settled {
				r.withhold = withhold
			}
			for name := range entry.Patch.Fields {
				r.onView, patched[name] = r.onView || patched[name], true
			}
			view, entries[i].Patch = r.restoreRoot(view, drafts, entry.Patch, e.target)
			promotable = promotable || r.promotable && !entry.settled
			if o.source == fromClient && r.unknown != nil {
				return nil, false, entry.refusal("it holds something at %.200q that version %s does not have", r.unknown.WithPositions(nil), e.to.name)
			}
			if o.source == fromClient && r.inDoubt != nil {
				return nil, false, &carrier.Error{Key: entry.key, Err: errors.New(o.converter.conflictError(mergeConflict{list: r.inDoubt}, e.to, o.origin).Error())}
			}
		}
	}
	return view, promotable, nil
}

// inherits reports whether an entry is for a removed version through which v used
// to be reached. Its fields then went on to v by name, and they still do.
func (o *opener) inherits(v *version, e carrierEntry) bool {
	return e.live && o.converter.byName[e.Version] == nil &&
		(compareVersions(o.origin.name, e.Version) < 0) == (compareVersions(e.Version, v.name) < 0)
}
