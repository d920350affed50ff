package endpoints

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/quantity"
	"github.com/strata/strata/internal/store"
	"github.com/strata/strata/internal/upstream"
	"github.com/strata/strata/internal/write"
	"github.com/strata/strata/internal/write/ownership"
)

// nameAttempts is how often a create draws a name before it reports that it is taken.
const nameAttempts = 8

// call is one request for a write. The store tries it again when it loses a race.
type call struct {
	endpoint
	request write.Request
	options metav1.UpdateOptions
	// sent is nil for a create.
	sent           rest.UpdatedObjectInfo
	validateCreate rest.ValidateObjectFunc
	validateUpdate rest.ValidateObjectUpdateFunc

	// result is that of the latest attempt, and write is the part of it that the store needs.
	result *write.Result
	write  store.Write
}

func (e endpoint) newCall(ctx context.Context, subresource, name string, options metav1.UpdateOptions) *call {
	d := detailsFrom(ctx)
	c := &call{endpoint: e, options: options, request: write.Request{
		Actor:     ownership.Actor{Manager: d.manager(options.FieldManager), Version: e.version.Name, Subresource: subresource},
		Namespace: request.NamespaceValue(ctx), Name: name, BodyBytes: d.bodyBytes,
	}}
	if e.config.Admission != nil {
		c.request.Mutate, c.request.Admit = c.mutate, c.admit
	}
	return c
}

func (e endpoint) create(ctx context.Context, view kind.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	c := e.newCall(ctx, "", view.GetName(), metav1.UpdateOptions{DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation})
	c.validateCreate = validate
	c.request.Edit = func(kind.Object) (kind.Object, error) { return view, c.checkKind(view) }
	for attempt := 1; ; attempt++ {
		obj, err := c.run(ctx, nil)
		if err != nil {
			return nil, err
		}
		created, err := c.storeOfResult().Create(ctx, obj, nil, options)
		if !apierrors.IsAlreadyExists(err) || view.GetName() != "" || attempt == nameAttempts {
			return c.finish(ctx, created, err)
		}
	}
}

// update gets isApply from the handlers, which allow a create only for an apply.
func (e endpoint) update(ctx context.Context, subresource, name string, sent rest.UpdatedObjectInfo,
	validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, isApply bool, options *metav1.UpdateOptions,
) (obj runtime.Object, created bool, err error) {
	c := e.newCall(ctx, subresource, name, *options)
	c.sent, c.validateCreate, c.validateUpdate = sent, validateCreate, validateUpdate
	if isApply {
		c.request.Apply, err = c.parseApply(ctx)
	} else {
		c.request.Edit = func(current kind.Object) (kind.Object, error) { return c.requested(ctx, current) }
		err = c.checkStrategicPatch(ctx)
	}
	if err != nil {
		return nil, false, err
	}
	unlock, err := e.locks.lock(ctx, c.request.Namespace, name)
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	obj, created, err = c.storeOfResult().Update(ctx, name, c, nil, nil, isApply && subresource == "", options)
	obj, err = c.finish(ctx, obj, err)
	return obj, created, err
}

// Preconditions implements rest.UpdatedObjectInfo.
func (c *call) Preconditions() *metav1.Preconditions { return c.sent.Preconditions() }

// UpdatedObject implements rest.UpdatedObjectInfo.
func (c *call) UpdatedObject(ctx context.Context, stored runtime.Object) (runtime.Object, error) {
	if old := stored.(kind.Object); old.GetResourceVersion() != "" {
		return c.run(ctx, old)
	}
	return c.run(ctx, nil)
}

// run makes one attempt, and returns the object for the store.
func (c *call) run(ctx context.Context, old kind.Object) (kind.Object, error) {
	writer, err := c.writer()
	if err != nil {
		return nil, err
	}
	if c.result, err = writer.Run(ctx, c.request, old); err != nil {
		return nil, err
	}
	c.write = store.Write{Hub: c.result.Object, Value: c.result.Stored, ReadBack: c.result.ReadBack}
	return c.result.Object, nil
}

// finish sends the warnings of the attempt that succeeded. It answers with the stored
// value if there is one, so that the encoding of the answer serves later reads too.
func (c *call) finish(ctx context.Context, hub runtime.Object, err error) (runtime.Object, error) {
	if err != nil {
		return nil, err
	}
	for _, message := range c.result.Warnings {
		warning.AddWarning(ctx, "", message)
	}
	if c.write.Stored == nil {
		return hub, nil
	}
	return c.config.answer(ctx, c.write.Stored, nil)
}

// requested returns what a PUT or a patch makes of current. The library for
// strategic merge patches meets a malformed one with a bare error or a panic,
// either of which would be taken for the server's fault.
func (c *call) requested(ctx context.Context, current kind.Object) (view kind.Object, err error) {
	patchType := detailsFrom(ctx).patchType
	if patchType == types.StrategicMergePatchType {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("a merge key or a directive has the wrong type (%v)", cause)
			}
			if _, isStatus := errors.AsType[*apierrors.StatusError](err); err != nil && !isStatus {
				err = apierrors.NewBadRequest("the strategic merge patch is malformed: " + err.Error())
			}
		}()
	}
	sent, err := c.sent.UpdatedObject(ctx, current)
	if err != nil {
		return nil, c.namePatchedField(err, patchType)
	}
	return sent.(kind.Object), c.checkKind(sent.(kind.Object))
}

// namePatchedField shortens the handler's error for a patched object that does
// not decode, which quotes the whole object, to the field that is to blame.
func (c *call) namePatchedField(err error, patchType types.PatchType) error {
	patched, found := upstream.PatchedObject(err)
	if !found || c.request.Subresource == kind.ScaleSubresource {
		return err
	}
	_, _, decodeErr := c.kind.Decode(patched, c.version.Name)
	switch blamed, ok := errors.AsType[*field.Error](decodeErr); {
	case !ok:
		return err
	case blamed.Detail == quantity.ErrAbsurd.Error() && patchType != types.JSONPatchType:
		return apierrors.NewBadRequest(blamed.Error())
	default:
		return apierrors.NewInvalid(c.kind.GroupKind(), c.request.Name, field.ErrorList{blamed})
	}
}
