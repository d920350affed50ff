package endpoints

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

// settle holds a write to the rule that a version can change only what it can
// show. It turns the view that was asked for into the whole object, with hidden
// fields from base. That is old, except after an apply has pruned some; both are
// nil on create, where hidden fields come from the view's carrier.
func (w *write) settle(view, base, old kind.Object) (obj kind.Object, err error) {
	var oldView kind.Object
	if old == nil {
		obj, err = w.fromCarrier(view)
	} else if oldView, err = w.kind.View(old, w.version.Name); err == nil {
		obj, err = w.kind.Restore(view, w.version.Name, base)
	}
	if err != nil {
		return nil, err
	}
	w.validateView(view, oldView)
	readBack, err := w.kind.View(obj, w.version.Name)
	if err != nil {
		return nil, err
	}
	var removed []string
	if len(w.viewErrors) == 0 && !kind.SameContent(view, readBack) {
		if removed, err = w.checkReadBack(view, readBack, oldView); err != nil {
			return nil, err
		}
	}
	carrying := oldView
	if old == nil {
		carrying = view
	} else if base != old {
		// What was pruned has a warning of its own.
		if carrying, err = w.kind.View(base, w.version.Name); err != nil {
			return nil, err
		}
	}
	if w.subresource == "" {
		removed = append(removed, carrier.Dropped(carrying, readBack, w.kind.Group)...)
	}
	if len(removed) > 0 {
		w.warnings = append(w.warnings, fmt.Sprintf("this write at %s also removes %s", w.version.Name, strings.Join(removed, ", ")))
	}
	w.confine(obj, old)
	if err := w.refuseBulk(obj, old); err != nil {
		return nil, err
	}
	return obj, nil
}

func (w *write) validateView(view, oldView kind.Object) {
	if w.version.ValidateView != nil && w.subresource == "" {
		w.viewErrors = w.version.ValidateView(view, oldView)
	}
}

func (w *write) fromCarrier(view kind.Object) (kind.Object, error) {
	const remedy = "remove the annotation, or export the object again"
	obj, err := w.kind.Hub(view)
	if malformed, ok := errors.AsType[*carrier.Error](err); ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%v; %s", malformed, remedy))
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	for _, key := range carrier.Keys(w.kind.Group) {
		if _, left := obj.GetAnnotations()[key]; left {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("annotation %s holds something other than what %s hides; %s", key, w.version.Name, remedy))
		}
	}
	return obj, nil
}

// confine keeps a write to its own part of the object: /status to the status,
// and the resource to the rest.
func (w *write) confine(obj, old kind.Object) {
	switch {
	case old == nil:
		w.kind.CopyStatus(obj, w.kind.New())
	case w.subresource == statusSubresource:
		sent := kind.ShallowCopy(obj)
		kind.Assign(obj, old)
		withPreconditions(obj, sent).SetManagedFields(sent.GetManagedFields())
		w.kind.CopyStatus(obj, sent)
	default:
		w.kind.CopyStatus(obj, old)
	}
}

// withPreconditions gives obj the uid and resourceVersion that were sent, for the store to check.
func withPreconditions(obj, sent kind.Object) kind.Object {
	obj.SetUID(sent.GetUID())
	obj.SetResourceVersion(sent.GetResourceVersion())
	return obj
}

// checkReadBack refuses a view that would not read back as it was sent. The one
// exception is an untouched value that goes with a removed parent: it returns those.
func (w *write) checkReadBack(view, readBack, oldView kind.Object) (removed []string, err error) {
	drift, err := w.tracker.Compare(view, readBack, w.version.Name)
	if err != nil {
		return nil, err
	}
	if w.claimed != nil && oldView != nil {
		// An apply sets whatever it states, so none of that counts as untouched.
		if oldView, err = w.tracker.Without(oldView, w.version.Name, drift.Removed.Leaves().Intersection(w.claimed)); err != nil {
			return nil, err
		}
		if w.validateView(view, oldView); len(w.viewErrors) > 0 {
			return nil, nil
		}
	}
	edits, err := w.tracker.Compare(oldView, view, w.version.Name)
	if err != nil {
		return nil, err
	}
	hidden := "a value that " + w.version.Name + " does not show"
	if oldView == nil {
		hidden = "a value in annotation " + carrier.SpecKey(w.kind.Group)
	}
	for _, name := range w.ownPaths(drift.Added.Union(drift.Modified)) {
		w.viewErrors = append(w.viewErrors, &field.Error{Type: field.ErrorTypeForbidden, Field: name,
			Detail: fmt.Sprintf("%s would take its place; make this change at %s", hidden, w.listVersions(w.richerVersions()))})
	}
	edited := w.ownPaths(edits.Added.Union(edits.Modified))
	for _, name := range w.ownPaths(drift.Removed) {
		if _, found := slices.BinarySearch(edited, name); found {
			w.viewErrors = append(w.viewErrors, &field.Error{Type: field.ErrorTypeForbidden, Field: name,
				Detail: "would not be kept, as it has no meaning with the other fields as they are; remove it, or set the field that it depends on"})
		} else {
			removed = append(removed, name)
		}
	}
	return removed, nil
}

// ownPaths returns, sorted, the leaves of set in the part that this write governs.
func (w *write) ownPaths(set *fieldpath.Set) []string {
	var names []string
	for path := range set.Leaves().All() {
		top := *path[0].FieldName
		inStatus := top == "status" && w.kind.HasStatus
		if top != "metadata" && top != "apiVersion" && top != "kind" && inStatus == (w.subresource == statusSubresource) {
			names = append(names, strings.TrimPrefix(path.String(), "."))
		}
	}
	slices.Sort(names)
	return names
}

func (w *write) richerVersions() []string {
	names := w.kind.VersionNames()
	return names[:max(1, slices.Index(names, w.version.Name))]
}

// listVersions words a choice of versions, leaving out unserved ones if it can.
func (w *write) listVersions(names []string) string {
	served := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !w.config.Served(w.kind.GroupVersion(name)) })
	if len(served) == 0 {
		return strings.Join(names, " or ") + ", once it is served"
	}
	return strings.Join(served, " or ")
}
