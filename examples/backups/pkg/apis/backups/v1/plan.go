package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// BackupPlan says what to copy to a vault, and how often.
type BackupPlan struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the plan asks for.
	Spec BackupPlanSpec `json:"spec"`
	// status is what has been done.
	Status BackupPlanStatus `json:"status,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// BackupPlanList is a list of plans.
type BackupPlanList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the plans.
	Items []BackupPlan `json:"items"`
}

// BackupPlanSpec is what a plan asks for.
type BackupPlanSpec struct {
	// vault is the name of the Vault that receives the backups.
	// +default="default"
	Vault string `json:"vault,omitempty"`
	// paths are the absolute paths of the folders to copy.
	// +listType=atomic
	// +k8s:validation:minItems=1
	// +k8s:validation:items:pattern="^/"
	Paths []string `json:"paths"`
	// interval is the time between backups, at least 1m.
	Interval metav1.Duration `json:"interval"`
	// paused stops new backups.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// BackupPlanStatus is what has been done.
type BackupPlanStatus struct {
	// lastBackupTime is when the latest backup ended.
	LastBackupTime *metav1.Time `json:"lastBackupTime,omitempty"`
}
