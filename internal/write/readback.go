package write

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/schemacheck"
	"github.com/strata/strata/internal/objectpath"
)

// checkReadBack refuses a view that would not read back as it was sent. It allows one difference:
// a value that the edit did not touch may disappear because its parent was removed. It returns those as removed.
func (a *attempt) checkReadBack(e edit, after *kind.Views) (refusals field.ErrorList, removed []string, err error) {
	oldView, err := e.before.At(e.version)
	if err != nil {
		return nil, nil, err
	}
	if refusals = a.addedViewErrors(e, oldView); len(refusals) > 0 {
		return refusals, nil, nil
	}
	readBack, err := after.At(e.version)
	if err != nil || a.sameWritablePart(e.view, readBack) {
		return nil, nil, err
	}
	drift, err := a.kind.Compare(e.view, readBack, e.version)
	if err != nil {
		return nil, nil, err
	}
	if e.merge != nil && oldView != nil {
		// An apply sets whatever it states, so none of that counts as untouched.
		old, err := e.before.Typed(e.version)
		if err != nil {
			return nil, nil, err
		}
		if oldView, err = a.kind.FromMerged(old.RemoveItems(drift.Removed.Leaves().Intersection(e.merge.Claimed)), e.version); err != nil {
			return nil, nil, err
		}
		if refusals = a.validateView(e.version, e.view, oldView); len(refusals) > 0 {
			return refusals, nil, nil
		}
	}
	edits, err := a.kind.Compare(oldView, e.view, e.version)
	if err != nil {
		return nil, nil, err
	}
	hidden := "a value that " + e.version + " does not show"
	if oldView == nil {
		hidden = "a value in annotation " + carrier.SpecKey(a.kind.Group)
	}
	for _, name := range a.writablePaths(drift.Added.Union(drift.Modified)) {
		refusals = append(refusals, &field.Error{Type: field.ErrorTypeForbidden, Field: name,
			Detail: fmt.Sprintf("%s would take its place; make this change at %s", hidden, a.change().Recommend(a.versionsShowingMore(e)))})
	}
	edited := a.writablePaths(edits.Added.Union(edits.Modified))
	for _, name := range a.writablePaths(drift.Removed) {
		if _, found := slices.BinarySearch(edited, name); found {
			refusals = append(refusals, &field.Error{Type: field.ErrorTypeForbidden, Field: name,
				Detail: "would not be kept, as it has no meaning with the other fields as they are; remove it, or set the field that it depends on"})
		} else {
			removed = append(removed, name)
		}
	}
	return refusals, removed, nil
}

// addedViewErrors is validateView without the errors that a plain write-back of old would get.
func (a *attempt) addedViewErrors(e edit, old kind.Object) field.ErrorList {
	errs := a.validateView(e.version, e.view, old)
	if len(errs) == 0 || old == nil {
		return errs
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(e.view)
	oldContent, oldErr := runtime.DefaultUnstructuredConverter.ToUnstructured(old)
	if err != nil || oldErr != nil {
		return errs
	}
	return schemacheck.WithoutOldErrors(errs, a.validateView(e.version, old, old), content, oldContent)
}

func (a *attempt) validateView(version string, view, old kind.Object) field.ErrorList {
	if a.Subresource != "" {
		return nil
	}
	return a.kind.ValidateView(version, view, old)
}

// sameWritablePart compares two views in the part that this write may change.
func (a *attempt) sameWritablePart(left, right kind.Object) bool {
	if a.Subresource == kind.StatusSubresource {
		return a.kind.SameStatus(left, right)
	}
	return a.kind.SameSpec(left, right) && (a.version.HasStatus || a.kind.SameStatus(left, right))
}

// writablePaths returns, sorted, the leaves of set that lie in the part that this write may change.
func (a *attempt) writablePaths(set *fieldpath.Set) []string {
	return slices.DeleteFunc(contentPaths(set), func(name string) bool {
		inStatus := a.version.HasStatus && objectpath.Within(name, "status")
		return inStatus != (a.Subresource == kind.StatusSubresource)
	})
}

// contentPaths returns, sorted, the leaves of set outside the metadata.
func contentPaths(set *fieldpath.Set) []string {
	var names []string
	for path := range set.Leaves().All() {
		if !objectpath.IsEnvelope(*path[0].FieldName) {
			names = append(names, strings.TrimPrefix(path.String(), "."))
		}
	}
	slices.Sort(names)
	return names
}

// versionsShowingMore returns the versions that hide less of the edited object
// than the edit's does, or else all the others.
func (a *attempt) versionsShowingMore(e edit) []string {
	hiddenBytes := func(version string) (size int) {
		if view, _ := e.before.At(version); view != nil {
			for _, key := range carrier.Keys(a.kind.Group) {
				size += len(view.GetAnnotations()[key])
			}
		}
		return size
	}
	others := slices.DeleteFunc(a.kind.VersionNames(), func(version string) bool { return version == e.version })
	if better := slices.DeleteFunc(slices.Clone(others), func(version string) bool { return hiddenBytes(version) >= hiddenBytes(e.version) }); len(better) > 0 {
		return better
	}
	return others
}
