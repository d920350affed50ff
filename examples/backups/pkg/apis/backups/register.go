package backups

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group.
const GroupName = "backups.example.com"

// AddToScheme registers the hub types.
func AddToScheme(scheme *runtime.Scheme) error {
	hub := schema.GroupVersion{Group: GroupName, Version: runtime.APIVersionInternal}
	scheme.AddKnownTypes(hub, &BackupPlan{}, &BackupPlanList{}, &Vault{}, &VaultList{})
	return nil
}
