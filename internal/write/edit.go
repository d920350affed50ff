package write

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write/ownership"
)

// edit is what a client or admission asks for at one version.
type edit struct {
	version string
	// view is a Scale at /scale.
	view kind.Object
	// before is what was edited. It has no hub for a client's create.
	before *kind.Views
	// merge is set for an apply.
	merge *ownership.Merge
}

// base returns the object that supplies what the view cannot show. For an apply, the pruned fields are gone from it.
func (e edit) base() *kind.Views {
	if e.merge != nil {
		return e.merge.Base
	}
	return e.before
}

// editView makes the view that a PUT, a patch, an apply or a new count asks for, at the request's version.
// It reads the request and old, and sets edit. For a create with a generateName it also sets generated.
func (a *attempt) editView(context.Context) (err error) {
	a.edit = edit{version: a.Version, before: a.old}
	switch {
	case a.Subresource == kind.ScaleSubresource:
		return a.editScale()
	case a.Apply != nil:
		return a.mergeApplied()
	}
	current, err := a.old.At(a.Version)
	if err != nil {
		return err
	}
	view, err := a.Edit(current)
	if err == nil {
		a.edit.view = a.withGeneratedName(view)
	}
	return err
}

// withGeneratedName returns the view of a new object with the name that its generateName asks for.
// A conversion may read the name, so it is drawn before the first one. It is drawn again
// only if admission changes the prefix.
func (a *attempt) withGeneratedName(view kind.Object) kind.Object {
	prefix := view.GetGenerateName()
	if !a.creates() || view.GetName() != "" || prefix == "" {
		return view
	}
	if prefix != a.generated.prefix {
		a.generated.prefix, a.generated.name = prefix, names.SimpleNameGenerator.GenerateName(prefix)
	}
	// The caller's view stays without a name, for the attempt that follows if this one is taken.
	view = kind.ShallowCopy(view)
	view.SetName(a.generated.name)
	return view
}

func (a *attempt) mergeApplied() error {
	_, hasStatus := a.Apply.Config.Object["status"]
	if ignoresPart := a.version.HasStatus && (hasStatus || a.Subresource != ""); ignoresPart && a.kind.ChecksWholeApply {
		if err := a.tracker.CheckFit(a.Apply.Config, a.Version); err != nil {
			return err
		}
	}
	config, carriers := withoutCarriers(a.writableConfig(), a.kind.Group)
	if err := a.merge(config); err != nil {
		return err
	}
	view := a.edit.view
	view.SetName(a.Name)
	if a.creates() {
		// The uid is a precondition, which is yet to be checked.
		uid := view.GetUID()
		rest.WipeObjectMetaSystemFields(view)
		view.SetUID(uid)
		if carriers != nil {
			maps.Copy(carriers, view.GetAnnotations())
			view.SetAnnotations(carriers)
		}
	}
	return rest.EnsureObjectNamespaceMatchesRequestNamespace(rest.ExpectedNamespaceForScope(a.Namespace, a.NamespaceScoped()), view)
}

func (a *attempt) merge(config *unstructured.Unstructured) (err error) {
	if a.edit.merge, err = a.tracker.Merge(a.old, ownership.Apply{Actor: a.Actor, Config: config, Force: a.Apply.Force, Recording: a.Apply.recording}); err == nil {
		a.edit.view = a.edit.merge.View
	}
	return err
}

// withoutCarriers takes the carrier annotations out of an applied object, so that no manager owns one or conflicts over it.
func withoutCarriers(config *unstructured.Unstructured, group string) (*unstructured.Unstructured, map[string]string) {
	var carriers map[string]string
	for _, key := range carrier.Keys(group) {
		value, found, _ := unstructured.NestedFieldNoCopy(config.Object, "metadata", "annotations", key)
		if !found {
			continue
		}
		if carriers == nil {
			config, carriers = config.DeepCopy(), map[string]string{}
		}
		carriers[key] = fmt.Sprint(value)
		unstructured.RemoveNestedField(config.Object, "metadata", "annotations", key)
		if left, _, _ := unstructured.NestedMap(config.Object, "metadata", "annotations"); len(left) == 0 {
			unstructured.RemoveNestedField(config.Object, "metadata", "annotations")
		}
	}
	return config, carriers
}

// writableConfig returns the part of the applied object that this write may change.
func (a *attempt) writableConfig() *unstructured.Unstructured {
	config := a.Apply.Config
	if a.Subresource == kind.StatusSubresource {
		own := a.emptyConfig(config)
		if status, ok := config.Object["status"]; ok {
			own.Object["status"] = status
		}
		return own
	}
	own := &unstructured.Unstructured{Object: maps.Clone(config.Object)}
	if a.version.HasStatus {
		delete(own.Object, "status")
	}
	return own
}

// emptyConfig returns a configuration that sets no field, and has the preconditions of sent.
func (a *attempt) emptyConfig(sent metav1.Object) *unstructured.Unstructured {
	config := &unstructured.Unstructured{}
	config.SetGroupVersionKind(a.kind.GroupVersion(a.Version).WithKind(a.kind.Name))
	config.SetName(a.Name)
	config.SetNamespace(sent.GetNamespace())
	config.SetResourceVersion(sent.GetResourceVersion())
	if uid := sent.GetUID(); uid != "" {
		config.SetUID(uid)
	}
	return config
}

// checkPreconditions compares the uid and the resourceVersion of edit with those of old, and sets nothing.
// It comes early, so that a stale write is told that it is stale, and not what else is wrong with it.
func (a *attempt) checkPreconditions(context.Context) error {
	view, old, resource := a.edit.view, a.old.Hub, a.kind.GroupResource()
	if uid := view.GetUID(); uid != "" && (old == nil || uid != old.GetUID()) {
		if old != nil && a.kind.ImmutableUID && a.Subresource == "" {
			// A PUT does not get here: the store holds it to its uid.
			return a.invalid(apivalidation.ValidateImmutableField(uid, old.GetUID(), field.NewPath("metadata", "uid")))
		}
		return apierrors.NewConflict(resource, a.Name,
			fmt.Errorf("the request has uid %s, but no object of that name has it; remove the uid to write to whichever object has the name", uid))
	}
	revision := view.GetResourceVersion()
	switch unconditional := revision == "" || revision == "0"; {
	case old == nil && revision != "" && a.Apply == nil:
		return apierrors.NewBadRequest("a new object cannot have a metadata.resourceVersion: remove it")
	case old == nil:
	case unconditional && !a.kind.UnconditionalUpdate && a.Subresource != kind.ScaleSubresource:
		return apierrors.NewInvalid(schema.GroupKind{Group: resource.Group, Kind: resource.Resource}, a.Name,
			field.ErrorList{field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update")})
	case !unconditional && revision != old.GetResourceVersion():
		return apierrors.NewConflict(resource, a.Name, errors.New(genericregistry.OptimisticLockErrorMsg))
	}
	return nil
}
