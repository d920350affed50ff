package convert

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Replace returns the object after a write of content, pruned and defaulted, at a
// version. That version then shows exactly content, and what it cannot show stays.
// The errors have that version's paths, and come with no Whole.
func (w *Whole) Replace(version string, content Content, meta *metav1.ObjectMeta) (*Whole, field.ErrorList) {
	replaced := w.converter.newWhole(w.converter.version(version), content, meta)
	before := w.withoutUnwritten(replaced.origin, replaced.content, differs)
	var errs field.ErrorList
	replaced.views, replaced.failures, errs = w.converter.spread(before, w.meta, replaced.origin, replaced.content, replaced.meta)
	if len(errs) > 0 {
		return nil, errs
	}
	replaced.kept = w.converter.keptAfterWrite(w.kept, w.allViews(), replaced.views, replaced.origin)
	return replaced, nil
}

// spread carries a write outward to each version that has a view.
func (c *Converter) spread(old []Content, oldMeta *metav1.ObjectMeta, written *version, content Content, meta *metav1.ObjectMeta) (views []Content, failures []string, errs field.ErrorList) {
	views = slices.Clone(old)
	views[written.index] = content
	before, after := newWalk(old, oldMeta), newWalk(views, meta)
	for _, e := range written.outward {
		view := old[e.to.index]
		if view == nil {
			continue
		}
		base, known := before.cross(e)
		next, failed := after.cross(e)
		failures = append(failures, newFailures(known, failed)...)
		if equal(e.plan.conform(base), view) && e.plan.followsDrafts(base, next) {
			views[e.to.index] = e.plan.conform(next).(Content)
			continue
		}
		var m merger
		if e.from != written {
			m.distant = &distantDrafts{
				fromNeighbour: sync.OnceValue(func() any {
					draft, _ := newWalk(views, meta).cross(e)
					return e.plan.conform(draft)
				}),
				fromWriter: sync.OnceValue(func() any { return c.deriveFrom(written, old[written.index], oldMeta).arrivals[e.to.index].draft }),
			}
		}
		views[e.to.index] = m.merge(base, next, view, e.plan).(Content)
		for _, clash := range m.clashes {
			errs = append(errs, c.explain(clash, e.to, written))
		}
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return views, failures, slices.CompactFunc(errs, func(a, b *field.Error) bool { return a.Error() == b.Error() })
}

func newFailures(known, failed []string) []string {
	slices.Sort(known)
	return slices.DeleteFunc(failed, func(failure string) bool {
		_, found := slices.BinarySearch(known, failure)
		return found
	})
}

// explain words a clash, found at the version shows, for a client at the version written.
func (c *Converter) explain(clash clash, shows, written *version) *field.Error {
	path := clash.list
	if counterparts := c.Counterparts(path, shows.name, written.name); len(counterparts) > 0 {
		path = counterparts[0]
	}
	var detail string
	switch clash.reason {
	case itemsInDoubt:
		detail = "its items hold fields that %[1]s does not show, and this write leaves in doubt which item is which; " +
			"make this change at %[2]s, change one item at a time, or give the list keys in the Conversion"
	case firstItemRemoved:
		detail = "an item that %[1]s does not show would take its place; make this change at %[2]s"
	case keyTaken:
		detail = "an item that %[1]s does not show has the same keys; make this change at %[2]s"
	}
	return &field.Error{Type: field.ErrorTypeForbidden, Field: path.WithPositions(nil), Detail: fmt.Sprintf(detail, written.name, shows.name)}
}
