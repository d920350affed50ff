// Package v1 is the hub of the project's converters.
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is this package's.
var GroupVersion = schema.GroupVersion{Group: "git.example.com", Version: "v1"}

// Mirror keeps a copy of a Git repository.
type Mirror struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              MirrorSpec   `json:"spec"`
	Status            MirrorStatus `json:"status,omitzero"`
}

// MirrorSpec says what to copy, and how often.
type MirrorSpec struct {
	Host       string          `json:"host"`
	Repository string          `json:"repository"`
	Interval   metav1.Duration `json:"interval"`
	Paused     bool            `json:"paused,omitempty"`
}

// MirrorStatus tells of the last copy.
type MirrorStatus struct {
	Commit   string `json:"commit,omitempty"`
	Failures int32  `json:"failures,omitempty"`
}

// Hub marks the version that the others convert to.
func (*Mirror) Hub() {}

// DeepCopyObject is what a client needs. Strata does not.
func (m *Mirror) DeepCopyObject() runtime.Object {
	duplicate := *m
	m.DeepCopyInto(&duplicate.ObjectMeta)
	return &duplicate
}
