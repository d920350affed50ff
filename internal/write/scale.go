package write

import (
	"errors"
	"fmt"
	"math"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind"
)

// ScaleKind is what /scale shows and takes.
var ScaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// NoCount is the desired count of a Scale whose object has none.
const NoCount = math.MinInt32

// ScaleOf returns a hub object as a version's /scale shows it.
func ScaleOf(version *kind.Version, hub kind.Object) (*autoscalingv1.Scale, error) {
	replicas, err := version.Scale.Get(hub)
	if err != nil {
		return nil, err
	}
	scale := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name:              hub.GetName(),
			Namespace:         hub.GetNamespace(),
			UID:               hub.GetUID(),
			ResourceVersion:   hub.GetResourceVersion(),
			CreationTimestamp: hub.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: ptr.Deref(replicas.Desired, NoCount)},
		Status: autoscalingv1.ScaleStatus{Replicas: replicas.Observed, Selector: replicas.Selector},
	}
	scale.SetGroupVersionKind(ScaleKind)
	return scale, nil
}

func (a *attempt) editScale() error {
	if a.Apply != nil {
		return a.applyScale()
	}
	current, err := ScaleOf(a.version, a.old.Hub)
	if err == nil {
		a.edit.view, err = a.Edit(current)
	}
	return err
}

// applyScale applies the count to the resource itself, where its other owners are.
func (a *attempt) applyScale() error {
	sent := a.Apply.Config
	var scale autoscalingv1.Scale
	encoded, err := sent.MarshalJSON()
	if err != nil {
		return err
	}
	if unknown, err := kjson.UnmarshalStrict(encoded, &scale); err != nil || len(unknown) > 0 {
		return apierrors.NewBadRequest("the applied object is not a valid Scale: " + errors.Join(append(unknown, err)...).Error())
	}
	config := a.emptyConfig(&scale)
	if count, _, _ := unstructured.NestedFieldNoCopy(sent.Object, "spec", "replicas"); count != nil {
		if err := unstructured.SetNestedField(config.Object, count, strings.Split(a.version.Scale.ReplicasPath, ".")...); err != nil {
			return err
		}
	}
	if err := a.merge(config); err != nil {
		return err
	}
	merged, err := a.kind.Replace(a.edit.view, a.Version, a.edit.base())
	if err != nil {
		return a.conversionError(err)
	}
	a.edit.view, err = ScaleOf(a.version, merged)
	return err
}

// scaled returns before with the count of scale.
func (a *attempt) scaled(before *kind.Views, scale *autoscalingv1.Scale) (kind.Object, error) {
	if scale.Spec.Replicas == NoCount {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the spec replicas field %q cannot be empty", "."+a.version.Scale.ReplicasPath))
	}
	hub, err := a.version.Scale.Set(before.Hub, scale.Spec.Replicas)
	if err != nil {
		return nil, a.conversionError(err)
	}
	hub.SetManagedFields(before.Hub.GetManagedFields())
	return hub, nil
}
