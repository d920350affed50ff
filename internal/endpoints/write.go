package endpoints

import (
	"context"
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/endpoints/stack"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write/ownership"
)

// write is one create, update or patch, of a resource or a subresource. It is
// also the store's strategy for that request.
type write struct {
	endpoint
	runtime.ObjectTyper
	subresource, name string
	actor             ownership.Actor
	options           metav1.UpdateOptions
	bodyBytes         int64

	// sent gives the view that a PUT or a patch asks for. An apply has applied instead.
	sent    rest.UpdatedObjectInfo
	applied *applied

	findings
}

// findings are those of the current attempt: the store tries again when it loses a race.
type findings struct {
	// viewErrors are already in the request's version.
	viewErrors field.ErrorList
	warnings   []string
	// claimed are the fields that an apply states. It is nil for other writes.
	claimed *fieldpath.Set
}

func (e endpoint) strategy() *write {
	return &write{endpoint: e, ObjectTyper: e.config.Catalog.Scheme}
}

func (e endpoint) newWrite(ctx context.Context, subresource, name string, options metav1.UpdateOptions) *write {
	// The handlers run each write in a goroutine of its own.
	stack.Reserve()
	w := e.strategy()
	w.subresource, w.name, w.options = subresource, name, options
	w.bodyBytes = detailsFrom(ctx).bodyBytes
	w.actor = ownership.Actor{Manager: detailsFrom(ctx).manager(options.FieldManager), Version: e.version.Name, Subresource: subresource}
	return w
}

func (e endpoint) newUpdate(ctx context.Context, subresource, name string, sent rest.UpdatedObjectInfo, isApply bool, options *metav1.UpdateOptions) (w *write, err error) {
	w = e.newWrite(ctx, subresource, name, *options)
	w.sent = sent
	if isApply {
		w.applied, err = w.parseApplied(ctx)
		return w, err
	}
	if subresource == scaleSubresource {
		return w, detailsFrom(ctx).checkNumbers(&autoscalingv1.Scale{})
	}
	return w, detailsFrom(ctx).checkNumbers(w.newView())
}

func (e endpoint) create(ctx context.Context, view kind.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	w := e.newWrite(ctx, "", view.GetName(), metav1.UpdateOptions{DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation})
	if view.GetResourceVersion() != "" {
		return nil, apierrors.NewBadRequest("a new object cannot have a metadata.resourceVersion: remove it")
	}
	obj, err := w.settle(view, nil, nil)
	if err != nil {
		return nil, err
	}
	if err := w.recordOwnership(obj, nil, view.GetManagedFields()); err != nil {
		return nil, err
	}
	if err := w.mutate(ctx, obj, nil); err != nil {
		return nil, err
	}
	store := *e.store
	store.CreateStrategy = w
	created, err := store.Create(ctx, obj, w.checkCreate(validate), options)
	w.warn(ctx, err)
	return created, err
}

// step computes an update's object from the stored one, which is nil if an apply creates it.
type step func(ctx context.Context, old kind.Object) (kind.Object, error)

// update is a write in the form that the store takes.
type update struct {
	*write
	next step
}

func (u update) Preconditions() *metav1.Preconditions { return u.sent.Preconditions() }

func (u update) UpdatedObject(ctx context.Context, stored runtime.Object) (runtime.Object, error) {
	u.findings = findings{}
	old := stored.(kind.Object)
	if old.GetResourceVersion() == "" {
		old = nil
	}
	obj, err := u.next(ctx, old)
	if err != nil {
		return nil, err
	}
	if uid := obj.GetUID(); uid != "" && (old == nil || uid != old.GetUID()) {
		return nil, apierrors.NewConflict(u.kind.GroupResource(), u.name,
			fmt.Errorf("the request has uid %s, but no object of that name has it; remove the uid to write to whichever object has the name", uid))
	}
	return obj, nil
}

func (w *write) run(ctx context.Context, next step, validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc) (runtime.Object, bool, error) {
	store := *w.store
	store.CreateStrategy, store.UpdateStrategy = w, w
	mayCreate := w.applied != nil && w.subresource == ""
	obj, created, err := store.Update(ctx, w.name, update{write: w, next: next}, w.checkCreate(validateCreate), w.checkUpdate(validateUpdate), mayCreate, &w.options)
	w.warn(ctx, err)
	return obj, created, err
}

// nextObject is the step of a write to the resource or to /status.
func (w *write) nextObject(ctx context.Context, old kind.Object) (obj kind.Object, err error) {
	if w.applied != nil {
		obj, err = w.apply(ctx, old)
	} else {
		obj, err = w.replace(ctx, old)
	}
	if err != nil {
		return nil, err
	}
	if err := w.mutate(ctx, obj, old); err != nil {
		return nil, err
	}
	return obj, nil
}

// replace runs a PUT or a patch other than an apply.
func (w *write) replace(ctx context.Context, old kind.Object) (kind.Object, error) {
	oldView, err := w.kind.View(old, w.version.Name)
	if err != nil {
		return nil, err
	}
	sent, err := w.requested(ctx, oldView)
	if err != nil {
		return nil, err
	}
	view := sent.(kind.Object)
	obj, err := w.settle(view, old, old)
	if err != nil {
		return nil, err
	}
	// A client may edit managedFields, but those of an old export would undo
	// newer ownership, so they count only with a resourceVersion.
	entries := view.GetManagedFields()
	if view.GetResourceVersion() == "" && len(entries) > 0 {
		entries = old.GetManagedFields()
	}
	return obj, w.recordOwnership(obj, old, entries)
}

// requested returns what a PUT or a patch makes of current. The library for
// strategic merge patches meets a malformed one with a bare error or a panic,
// either of which would be taken for the server's fault.
func (w *write) requested(ctx context.Context, current runtime.Object) (sent runtime.Object, err error) {
	if detailsFrom(ctx).patchType == types.StrategicMergePatchType {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("a merge key or a directive has the wrong type (%v)", cause)
			}
			if _, isStatus := errors.AsType[*apierrors.StatusError](err); err != nil && !isStatus {
				err = apierrors.NewBadRequest("the strategic merge patch is malformed: " + err.Error())
			}
		}()
	}
	return w.sent.UpdatedObject(ctx, current)
}

func (w *write) recordOwnership(obj, old kind.Object, entries []metav1.ManagedFieldsEntry) error {
	entries, err := w.tracker.Update(old, obj, entries, w.actor)
	obj.SetManagedFields(entries)
	return err
}

// mutate runs mutating admission on obj, a hub object or a Scale. old is nil on create.
func (w *write) mutate(ctx context.Context, obj, old kind.Object) error {
	operation := admission.Update
	if old == nil {
		operation = admission.Create
	}
	if w.mutator == nil || !w.mutator.chain.Handles(operation) {
		return nil
	}
	var options runtime.Object = w.options.DeepCopy()
	optionsKind := "UpdateOptions"
	if old == nil {
		options, optionsKind = &metav1.CreateOptions{DryRun: w.options.DryRun, FieldManager: w.options.FieldManager, FieldValidation: w.options.FieldValidation}, "CreateOptions"
	}
	options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(optionsKind))
	gvk := w.groupVersion().WithKind(w.kind.Name)
	if _, ok := obj.(*autoscalingv1.Scale); ok {
		gvk = scaleKind
	}
	user, _ := request.UserFrom(ctx)
	attributes := admission.NewAttributesRecord(obj, old, gvk, request.NamespaceValue(ctx), w.name, w.groupVersion().WithResource(w.kind.Plural),
		w.subresource, operation, options, dryrun.IsDryRun(w.options.DryRun), user)
	return w.mutator.chain.Admit(ctx, attributes, w.mutator.interfaces)
}

// warn sends the warnings of the attempt that succeeded.
func (w *write) warn(ctx context.Context, err error) {
	if err != nil {
		return
	}
	for _, message := range w.warnings {
		warning.AddWarning(ctx, "", message)
	}
}
