package retire

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
)

// Uses is how an object's metadata names one version of a kind.
type Uses struct {
	// Managed means that it has a field manager at the version, and Owned an owner.
	Managed, Owned bool
	// LastApplied means that kubectl's last-applied annotation is at the version.
	LastApplied bool
}

// UsesOf returns how an object names a version.
func UsesOf(object metav1.Object, gvk schema.GroupVersionKind) Uses {
	var applied metav1.TypeMeta
	_ = kjson.UnmarshalCaseSensitivePreserveInts([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) // Most objects have none.
	return Uses{
		LastApplied: applied.GroupVersionKind() == gvk,
		Managed:     hasManagerAt(object, gvk.GroupVersion()),
		Owned:       slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return refersTo(owner, gvk) }),
	}
}

// Count adds one object's uses to the summary.
func (s *Summary) Count(uses Uses) {
	if uses.Managed {
		s.Managed++
	}
	if uses.Owned {
		s.Owned++
	}
}

func hasManagerAt(object metav1.Object, gv schema.GroupVersion) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.APIVersion == gv.String() })
}

func refersTo(owner metav1.OwnerReference, gvk schema.GroupVersionKind) bool {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind) == gvk
}
