package convert

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/support/printable"
)

// Replace returns the object after a write of content, pruned and defaulted, at a
// version. That version then shows exactly content, and what it cannot show stays.
// The errors have that version's paths, and come with no Whole.
func (w *Whole) Replace(version string, content Content, meta *metav1.ObjectMeta) (*Whole, field.ErrorList) {
	replaced := w.converter.newWhole(w.converter.version(version), content, meta)
	before := w.withoutUnwritten(replaced.origin, replaced.content, differs)
	var errs field.ErrorList
	replaced.views, replaced.failures, errs = w.converter.propagateWrite(before, w.meta, replaced.origin, replaced.content, replaced.meta)
	if len(errs) > 0 {
		return nil, errs
	}
	replaced.setSourcesOfChangedDefaults(w.allViews())
	replaced.kept = w.converter.keptAfterWrite(w.kept, w.allViews(), replaced.views, replaced.origin)
	return replaced, nil
}

// propagateWrite merges a write into the view of each other version, nearest first. It skips the versions that have no view.
func (c *Converter) propagateWrite(old []Content, oldMeta *metav1.ObjectMeta, written *version, content Content, meta *metav1.ObjectMeta) (views []Content, failures []string, errs field.ErrorList) {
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
		failures = append(failures, slices.DeleteFunc(failed, sets.New(known...).Has)...)
		if equal(e.target.conform(base), view) && e.target.followsDrafts(base, next) {
			views[e.to.index] = e.target.conform(next).(Content)
			continue
		}
		var m merger
		if e.from != written {
			m.distant = &distantDrafts{
				fromNeighbour: sync.OnceValue(func() any {
					draft, _ := newWalk(views, meta).cross(e)
					return e.target.conform(draft)
				}),
				fromWriter: sync.OnceValue(func() any { return c.deriveFrom(written, old[written.index], oldMeta).incoming[e.to.index].draft }),
			}
		}
		views[e.to.index] = m.merge(base, next, view, e.target).(Content)
		for path, names := range m.droppedFromText {
			failures = append(failures, fmt.Sprintf("%s at %s is text, from which this write at %s also removes %.300s",
				path, e.to.name, written.name, printable.String(printable.FirstFew(names))))
		}
		for _, conflict := range m.conflicts {
			errs = append(errs, c.conflictError(conflict, e.to, written))
		}
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return views, failures, slices.CompactFunc(errs, func(a, b *field.Error) bool { return a.Error() == b.Error() })
}

// conflictError describes a conflict that was found at the version shows, for a client at the version written.
func (c *Converter) conflictError(conflict mergeConflict, shows, written *version) *field.Error {
	path := conflict.list
	if counterparts := c.Counterparts(path, shows.name, written.name); len(counterparts) > 0 {
		path = counterparts[0]
	}
	var detail string
	switch conflict.reason {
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
