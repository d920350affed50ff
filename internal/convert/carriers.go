package convert

import (
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// patches is what an object's two carriers hold at one version.
type patches struct {
	spec, status carrier.Derived
}

func (p *patches) add(version string, patch *carrier.Patch) {
	spec, status := splitStatus(patch)
	addVersion(&p.spec, version, spec)
	addVersion(&p.status, version, status)
}

func (p patches) encode() Carriers { return Carriers{Spec: p.spec.Encode(), Status: p.status.Encode()} }

func addVersion(d *carrier.Derived, version string, p *carrier.Patch) {
	if p == nil {
		return
	}
	if d.Versions == nil {
		d.Versions = map[string]*carrier.Patch{}
	}
	d.Versions[version] = p
}

// encodedPatches is an object's carriers at one version, both as patches and encoded.
type encodedPatches struct {
	patches
	encoded Carriers
}

// Carriers returns what goes with the view that a client gets at a version. Open gives this object back from the two.
func (w *Whole) Carriers(version string) Carriers {
	return w.forClients(w.converter.version(version)).encoded
}

var noPatches = &encodedPatches{}

func (w *Whole) forClients(v *version) *encodedPatches {
	if w.views == nil && v == w.origin {
		return noPatches
	}
	if known := w.carriers[v.index].Load(); known != nil {
		return known
	}
	format := carrier.Format2
	if v.hasDistantVersions() {
		format = carrier.Format3
	}
	p := w.diff(v, format)
	if v.isStorage {
		w.addDirectPatches(v, &p)
	}
	if format == carrier.Format2 && w.neighboursDisagree(v, p) {
		// A create would take this for a forgery in format 2.
		p.spec.Format, p.status.Format = carrier.Format3, carrier.Format3
	}
	known := &encodedPatches{patches: p, encoded: p.encode()}
	w.carriers[v.index].Store(known)
	return known
}

// Stored returns what goes with the view that etcd holds at a version. Open gives
// this object back from the two, under the same definitions. They are always in
// format 2, which every release that serves CRDs can read, during a rollout too.
func (w *Whole) Stored(version string) Carriers {
	v := w.converter.version(version)
	forClients := w.forClients(v)
	if v.storesAsShown(forClients.encoded) {
		return forClients.encoded
	}
	p := forClients.patches
	if v.hasDistantVersions() {
		p = w.diff(v, carrier.Format2)
		w.addCompleteViews(v, &p)
	}
	p.spec.Format, p.status.Format = carrier.Format2, carrier.Format2
	p.spec.Settled, p.status.Settled = true, true
	stored := p.encode()
	if stored == (Carriers{}) && forClients.encoded != (Carriers{}) {
		// With no carrier at all, Open would not go by format 2.
		stored.Spec = carrier.EmptyFormat2
	}
	return stored
}

// StoresAsShown reports whether an object that has these carriers for clients has the same ones in etcd.
func (c *Converter) StoresAsShown(version string, carriers Carriers) bool {
	return c.version(version).storesAsShown(carriers)
}

func (v *version) storesAsShown(carriers Carriers) bool {
	return !v.hasDistantVersions() && !carrier.IsFormat3(carriers.Spec) && !carrier.IsFormat3(carriers.Status)
}

// diff returns how each other version's view differs from what conversion makes of the view at v.
func (w *Whole) diff(v *version, format int) patches {
	p := patches{spec: carrier.Derived{Format: format, Kept: w.keptIn(false)}, status: carrier.Derived{Format: format, Kept: w.keptIn(true)}}
	views := w.allViews()
	walk := newWalk(views, w.meta)
	walk.format2 = format == carrier.Format2
	for _, e := range v.outward {
		draft, _ := walk.cross(e)
		drafts, _ := fieldsOf(draft)
		if !e.target.sameAsSource || !isPlain(draft) || !equalFields(drafts, views[e.to.index]) {
			p.add(e.to.name, e.target.diffFields(drafts, views[e.to.index]))
		}
	}
	return p
}

func (w *Whole) keptIn(status bool) []carrier.Section {
	return slices.DeleteFunc(slices.Clone(w.kept), func(s carrier.Section) bool { return (s.Patch.Fields[statusField] != nil) != status })
}

// Carried returns the versions whose views owe something to the carriers given to Open or
// Import, each with its view as it would be with no carriers.
func (w *Whole) Carried() map[string]Content {
	if w.views == nil {
		return nil
	}
	carried := map[string]Content{}
	for i, without := range w.converter.newWhole(w.origin, w.content, w.meta).allViews() {
		if !equalFields(without, w.views[i]) {
			carried[w.converter.versions[i].name] = without
		}
	}
	return carried
}
