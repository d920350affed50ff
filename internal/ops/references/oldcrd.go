package references

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/ops/retire"
)

type definition struct {
	Spec struct {
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
		} `json:"versions"`
	} `json:"spec"`
}

// findOldCRD finds the CRD from which the kind was adopted. Once the version's
// APIService is gone, it would answer there with the objects of that day, unless it has been hidden.
func (s *search) findOldCRD(ctx context.Context, resource schema.GroupVersionResource) error {
	if s.ServedByCRD {
		return nil
	}
	return eachAs(ctx, s, resource, metav1.ListOptions{FieldSelector: "metadata.name=" + s.kind.GroupResource().String()}, func(object metav1.Object, d definition) {
		for _, version := range d.Spec.Versions {
			if version.Name == s.gvk.Version && version.Served {
				s.found = append(s.found, retire.Reference{What: describe(resource, object) + " would serve its old objects at " + version.Name, Remedy: "set served: false on that version of it"})
			}
		}
	})
}
