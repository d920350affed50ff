package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Vault is a place that holds backups, shared by all namespaces.
type Vault struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata.
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec describes the vault.
	Spec VaultSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// VaultList is a list of vaults.
type VaultList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	metav1.ListMeta `json:"metadata,omitempty"`

	// items are the vaults.
	Items []Vault `json:"items"`
}

// VaultSpec describes a vault.
type VaultSpec struct {
	// url is where the backups lie, such as s3://bucket/folder. It cannot be changed.
	// +k8s:validation:cel[0]:rule="self == oldSelf"
	// +k8s:validation:cel[0]:message="cannot be changed, as the backups lie there"
	URL string `json:"url"`
	// capacity is the most that the vault may hold. Without it there is no limit.
	Capacity *resource.Quantity `json:"capacity,omitempty"`
}
