package backups

import (
	"path"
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

// ValidatePlan returns all that is wrong with a plan, by the field paths of v1.
func ValidatePlan(plan *BackupPlan) (errs field.ErrorList) {
	spec := field.NewPath("spec")
	if plan.Spec.Vault == "" {
		errs = append(errs, field.Required(spec.Child("vault"), ""))
	}
	if len(plan.Spec.Paths) == 0 {
		errs = append(errs, field.Required(spec.Child("paths").Index(0), ""))
	}
	for i, folder := range plan.Spec.Paths {
		if !path.IsAbs(folder) {
			errs = append(errs, field.Invalid(spec.Child("paths").Index(i), folder, "must be an absolute path"))
		}
	}
	if interval := plan.Spec.Interval.Duration; interval < time.Minute {
		errs = append(errs, field.Invalid(spec.Child("interval"), interval.String(), "must be at least 1m"))
	}
	return errs
}
