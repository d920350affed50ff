package v1alpha1

import (
	"k8s.io/apimachinery/pkg/conversion"

	"github.com/strata/strata/pkg/carry"

	"example.com/backups/pkg/apis/backups"
)

// hidden is what this version cannot show. Its JSON names are stored, and must never change.
type hidden struct {
	LaterPaths []string `json:"spec.paths[1:],omitempty"`
	Paused     bool     `json:"spec.paused,omitempty"`
}

var carrier = carry.Spec[hidden](backups.GroupName)

// Convert_backups_BackupPlan_To_v1alpha1_BackupPlan carries what this version cannot show.
func Convert_backups_BackupPlan_To_v1alpha1_BackupPlan(in *backups.BackupPlan, out *BackupPlan, s conversion.Scope) error {
	if err := autoConvert_backups_BackupPlan_To_v1alpha1_BackupPlan(in, out, s); err != nil {
		return err
	}
	h := hidden{Paused: in.Spec.Paused}
	if len(in.Spec.Paths) > 1 {
		h.LaterPaths = in.Spec.Paths[1:]
	}
	return carrier.Put(out, h)
}

// Convert_v1alpha1_BackupPlan_To_backups_BackupPlan puts back what was carried.
func Convert_v1alpha1_BackupPlan_To_backups_BackupPlan(in *BackupPlan, out *backups.BackupPlan, s conversion.Scope) error {
	if err := autoConvert_v1alpha1_BackupPlan_To_backups_BackupPlan(in, out, s); err != nil {
		return err
	}
	h, err := carrier.Take(out)
	out.Spec.Paths, out.Spec.Paused = append(out.Spec.Paths, h.LaterPaths...), h.Paused
	return err
}

// Convert_backups_BackupPlanSpec_To_v1alpha1_BackupPlanSpec shows the first path, and renames the interval.
func Convert_backups_BackupPlanSpec_To_v1alpha1_BackupPlanSpec(in *backups.BackupPlanSpec, out *BackupPlanSpec, s conversion.Scope) error {
	if len(in.Paths) > 0 {
		out.Path = in.Paths[0]
	}
	out.Every = in.Interval
	return autoConvert_backups_BackupPlanSpec_To_v1alpha1_BackupPlanSpec(in, out, s)
}

// Convert_v1alpha1_BackupPlanSpec_To_backups_BackupPlanSpec makes the path the first of a list.
func Convert_v1alpha1_BackupPlanSpec_To_backups_BackupPlanSpec(in *BackupPlanSpec, out *backups.BackupPlanSpec, s conversion.Scope) error {
	out.Paths, out.Interval = []string{in.Path}, in.Every
	return autoConvert_v1alpha1_BackupPlanSpec_To_backups_BackupPlanSpec(in, out, s)
}
