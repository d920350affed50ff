package references

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/support/printable"
)

// objectReference is the part that all references to an object share.
type objectReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (s *search) isNamedBy(p objectReference) bool {
	return schema.FromAPIVersionAndKind(p.APIVersion, p.Kind) == s.gvk
}

// checkReference reports a reference at a JSON path if it names the version, and moves it if asked to.
func (s *search) checkReference(ctx context.Context, resource schema.GroupVersionResource, object metav1.Object, what, path string, p objectReference) {
	if !s.isNamedBy(p) {
		return
	}
	reference := retire.Reference{What: what, Remedy: "--fix-references moves it", Movable: true}
	if s.moveTo != "" {
		// The tests keep the patch from landing on another reference, if the object has changed.
		patch, _ := json.Marshal([]map[string]string{
			{"op": "test", "path": path + "/apiVersion", "value": p.APIVersion},
			{"op": "test", "path": path + "/kind", "value": p.Kind},
			{"op": "replace", "path": path + "/apiVersion", "value": s.kind.GroupVersion(s.moveTo).String()},
		})
		_, err := s.metadata.Resource(resource).Namespace(object.GetNamespace()).
			Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: s.catalog.Name})
		if apierrors.IsNotFound(err) {
			return
		}
		if reference.Moved = err == nil; err != nil {
			reference.Remedy = "it could not be moved (" + printable.String(err.Error()) + ")"
		}
	}
	s.found = append(s.found, reference)
}

func (s *search) findOwned(ctx context.Context, resource schema.GroupVersionResource) error {
	return each(ctx, s.metadata.Resource(resource).List, metav1.ListOptions{}, func(object *metav1.PartialObjectMetadata) error {
		for i, owner := range object.OwnerReferences {
			what := describe(resource, object) + " is owned by " + printable.String(owner.Kind+" "+owner.Name)
			s.checkReference(ctx, resource, object, what, fmt.Sprint("/metadata/ownerReferences/", i), objectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name})
		}
		return nil
	})
}

type autoscaler struct {
	Spec struct {
		ScaleTargetRef objectReference `json:"scaleTargetRef"`
		TargetRef      objectReference `json:"targetRef"`
		Metrics        []struct {
			Object struct {
				DescribedObject objectReference `json:"describedObject"`
			} `json:"object"`
		} `json:"metrics"`
	} `json:"spec"`
}

func (s *search) findAutoscalers(ctx context.Context, resource schema.GroupVersionResource) error {
	return eachAs(ctx, s, resource, metav1.ListOptions{}, func(object metav1.Object, a autoscaler) {
		checkReference := func(verb, path string, p objectReference) {
			s.checkReference(ctx, resource, object, describe(resource, object)+verb+printable.String(p.Kind+" "+p.Name), path, p)
		}
		checkReference(" scales ", "/spec/scaleTargetRef", a.Spec.ScaleTargetRef)
		checkReference(" scales ", "/spec/targetRef", a.Spec.TargetRef)
		for i, metric := range a.Spec.Metrics {
			checkReference(" measures ", fmt.Sprintf("/spec/metrics/%d/object/describedObject", i), metric.Object.DescribedObject)
		}
	})
}
