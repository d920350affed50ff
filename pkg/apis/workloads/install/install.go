// Package install registers the hub and every version of the workloads group.
package install

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/pkg/apis/workloads"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apis/workloads/v1alpha1"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

// AddToScheme adds the types, defaults and conversions of the group to scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(
		workloads.AddToScheme(scheme),
		v1.AddToScheme(scheme),
		v1beta1.AddToScheme(scheme),
		v1alpha1.AddToScheme(scheme),
		scheme.SetVersionPriority(v1.SchemeGroupVersion, v1beta1.SchemeGroupVersion, v1alpha1.SchemeGroupVersion),
	)
}
