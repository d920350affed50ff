// Package v1alpha1 is the first version, with converters that know nothing of Strata.
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is this package's.
var GroupVersion = schema.GroupVersion{Group: "git.example.com", Version: "v1alpha1"}

// Mirror keeps a copy of a Git repository.
type Mirror struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              MirrorSpec   `json:"spec"`
	Status            MirrorStatus `json:"status,omitzero"`
}

// MirrorSpec says what to copy, and how often.
type MirrorSpec struct {
	URL          string `json:"url"`
	EveryMinutes int32  `json:"everyMinutes"`
	Shallow      bool   `json:"shallow,omitempty"`
}

// MirrorStatus tells of the last copy.
type MirrorStatus struct {
	Commit string `json:"commit,omitempty"`
}

// DeepCopyObject is what a client needs. Strata does not.
func (m *Mirror) DeepCopyObject() runtime.Object {
	duplicate := *m
	m.DeepCopyInto(&duplicate.ObjectMeta)
	return &duplicate
}
