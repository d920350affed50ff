package endpoints

import (
	"context"
	"errors"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write/ownership"
)

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

var scaleColumns = []kind.Column{{
	Definition: metav1.TableColumnDefinition{Name: "Desired", Type: "integer", Description: "The count that is asked for."},
	Value:      func(obj kind.Object) any { return int64(obj.(*autoscalingv1.Scale).Spec.Replicas) },
}, {
	Definition: metav1.TableColumnDefinition{Name: "Available", Type: "integer", Description: "The count that is running."},
	Value:      func(obj kind.Object) any { return int64(obj.(*autoscalingv1.Scale).Status.Replicas) },
}}

// scaleREST is /scale. It works on the hub, so the stored version plays no part.
type scaleREST struct{ at endpoint }

var (
	_ rest.Patcher                  = &scaleREST{}
	_ rest.GroupVersionKindProvider = &scaleREST{}
)

func (r *scaleREST) New() runtime.Object { return &autoscalingv1.Scale{} }
func (r *scaleREST) Destroy()            {}

func (r *scaleREST) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind { return scaleKind }

func (r *scaleREST) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return table(obj, options, scaleColumns)
}

func (r *scaleREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := r.at.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return r.at.scaleOf(obj), nil
}

func (r *scaleREST) Update(ctx context.Context, name string, sent rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc, validate rest.ValidateObjectUpdateFunc, isApply bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	w, err := r.at.newUpdate(ctx, scaleSubresource, name, sent, isApply, options)
	if err != nil {
		return nil, false, err
	}
	obj, _, err := w.run(ctx, w.nextScaled, nil, func(ctx context.Context, obj, old runtime.Object) error {
		return validate(ctx, w.scaleOf(obj), w.scaleOf(old))
	})
	if err != nil {
		return nil, false, err
	}
	return w.scaleOf(obj), false, nil
}

func (e endpoint) scaleOf(hub runtime.Object) *autoscalingv1.Scale {
	obj := hub.(kind.Object)
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{
		Name:              obj.GetName(),
		Namespace:         obj.GetNamespace(),
		UID:               obj.GetUID(),
		ResourceVersion:   obj.GetResourceVersion(),
		CreationTimestamp: obj.GetCreationTimestamp(),
	}}
	scale.SetGroupVersionKind(scaleKind)
	scale.Spec.Replicas, scale.Status.Replicas = e.kind.Scale.Get(obj)
	if e.kind.Scale.Selector != nil {
		scale.Status.Selector = e.kind.Scale.Selector(obj)
	}
	return scale
}

// scaled returns old with the count and the preconditions of scale.
func (w *write) scaled(old kind.Object, scale *autoscalingv1.Scale) kind.Object {
	obj := old.DeepCopyObject().(kind.Object)
	w.kind.Scale.Set(obj, scale.Spec.Replicas)
	return withPreconditions(obj, scale)
}

// nextScaled is the step of a write to /scale.
func (w *write) nextScaled(ctx context.Context, old kind.Object) (obj kind.Object, err error) {
	if w.applied != nil {
		obj, err = w.applyScale(old)
	} else {
		obj, err = w.replaceScale(ctx, old)
	}
	if err != nil {
		return nil, err
	}
	scale := w.scaleOf(obj)
	if err := w.mutate(ctx, scale, w.scaleOf(old)); err != nil {
		return nil, err
	}
	w.kind.Scale.Set(obj, scale.Spec.Replicas)
	return obj, nil
}

func (w *write) replaceScale(ctx context.Context, old kind.Object) (kind.Object, error) {
	sent, err := w.requested(ctx, w.scaleOf(old))
	if err != nil {
		return nil, err
	}
	obj := w.scaled(old, sent.(*autoscalingv1.Scale))
	return obj, w.recordOwnership(obj, old, old.GetManagedFields())
}

// applyScale applies the count to the resource itself, where its other owners are.
func (w *write) applyScale(old kind.Object) (kind.Object, error) {
	sent := w.applied.config
	var scale autoscalingv1.Scale
	encoded, err := sent.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if unknown, err := kjson.UnmarshalStrict(encoded, &scale); err != nil || len(unknown) > 0 {
		err = errors.Join(append(unknown, err)...)
		return nil, apierrors.NewBadRequest("the applied object is not a valid Scale: " + err.Error())
	}
	config := w.identity(&scale)
	if count, _, _ := unstructured.NestedFieldNoCopy(sent.Object, "spec", "replicas"); count != nil {
		if err := unstructured.SetNestedField(config.Object, count, strings.Split(w.version.ReplicasPath, ".")...); err != nil {
			return nil, err
		}
	}
	return w.tracker.Apply(old, ownership.Apply{
		Actor:  w.actor,
		Config: config,
		Force:  w.applied.force,
		Settle: func(view, base kind.Object, _ *fieldpath.Set) (kind.Object, error) {
			merged, err := w.kind.Restore(view, w.version.Name, base)
			if err != nil {
				return nil, err
			}
			return w.scaled(old, w.scaleOf(merged)), nil
		},
	})
}
