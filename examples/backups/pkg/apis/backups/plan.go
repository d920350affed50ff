package backups

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// BackupPlan says what to copy to a vault, and how often.
type BackupPlan struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	Spec   BackupPlanSpec
	Status BackupPlanStatus
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// BackupPlanList is a list of plans.
type BackupPlanList struct {
	metav1.TypeMeta
	metav1.ListMeta

	Items []BackupPlan
}

// BackupPlanSpec is what a plan asks for.
type BackupPlanSpec struct {
	Vault    string
	Paths    []string
	Interval metav1.Duration
	Paused   bool
}

// BackupPlanStatus is what has been done.
type BackupPlanStatus struct {
	LastBackupTime *metav1.Time
}

// ValidatePlan holds every version to one rule, by the field paths of v1. The markers of each have the rest.
func ValidatePlan(plan *BackupPlan) field.ErrorList {
	if interval := plan.Spec.Interval.Duration; interval < time.Minute {
		return field.ErrorList{field.Invalid(field.NewPath("spec", "interval"), interval.String(), "must be at least 1m")}
	}
	return nil
}
