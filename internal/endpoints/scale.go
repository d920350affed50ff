package endpoints

import (
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
)

var scaleTable = kind.NewTable([]kind.Column{{
	Definition: metav1.TableColumnDefinition{Name: "Desired", Type: "integer", Description: "The count that is asked for."},
	Value:      func(obj kind.Object) any { return int64(obj.(*autoscalingv1.Scale).Spec.Replicas) },
}, {
	Definition: metav1.TableColumnDefinition{Name: "Available", Type: "integer", Description: "The count that is running."},
	Value:      func(obj kind.Object) any { return int64(obj.(*autoscalingv1.Scale).Status.Replicas) },
}})

// scaleREST is /scale. It works on the hub, so the stored version plays no part.
type scaleREST struct{ at endpoint }

var (
	_ rest.Patcher                  = &scaleREST{}
	_ rest.GroupVersionKindProvider = &scaleREST{}
)

func (r *scaleREST) New() runtime.Object { return &autoscalingv1.Scale{} }
func (r *scaleREST) Destroy()            {}

func (r *scaleREST) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return write.ScaleKind
}

func (r *scaleREST) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return table(obj, options, scaleTable)
}

func (r *scaleREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := r.at.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return r.scaleOf(obj)
}

func (r *scaleREST) Update(ctx context.Context, name string, sent rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc, validate rest.ValidateObjectUpdateFunc, isApply bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	obj, _, err := r.at.update(ctx, kind.ScaleSubresource, name, sent, nil, validate, isApply, options)
	if err == nil {
		obj, err = r.scaleOf(obj)
	}
	return obj, false, err
}

func (r *scaleREST) scaleOf(obj runtime.Object) (runtime.Object, error) {
	hub, err := hubOf(obj)
	if err != nil {
		return nil, err
	}
	scale, err := write.ScaleOf(r.at.version, hub)
	if err != nil {
		return nil, err
	}
	if scale.Spec.Replicas == write.NoCount {
		return nil, apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", "."+r.at.version.Scale.ReplicasPath))
	}
	return scale, nil
}
