package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/backups/pkg/apis/backups"
)

// SchemeGroupVersion is the group and version of this package's types.
var SchemeGroupVersion = schema.GroupVersion{Group: backups.GroupName, Version: "v1alpha1"}

// The generated conversions add themselves to a builder of this name.
var localSchemeBuilder = runtime.NewSchemeBuilder(RegisterDefaults)

// AddToScheme registers this version's types, defaults and conversions.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &BackupPlan{}, &BackupPlanList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return localSchemeBuilder.AddToScheme(scheme)
}
