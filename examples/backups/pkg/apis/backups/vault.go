package backups

import (
	"net/url"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// Vault is a place that holds backups, shared by all namespaces.
type Vault struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	Spec VaultSpec
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// VaultList is a list of vaults.
type VaultList struct {
	metav1.TypeMeta
	metav1.ListMeta

	Items []Vault
}

// VaultSpec describes a vault.
type VaultSpec struct {
	URL      string
	Capacity *resource.Quantity
}

// ValidateVault checks what needs a parser.
func ValidateVault(vault *Vault) (errs field.ErrorList) {
	spec := field.NewPath("spec")
	if address, err := url.Parse(vault.Spec.URL); err != nil || address.Scheme == "" || address.Host == "" {
		errs = append(errs, field.Invalid(spec.Child("url"), vault.Spec.URL, "must be a URL such as s3://bucket/folder"))
	}
	if capacity := vault.Spec.Capacity; capacity != nil && capacity.Sign() <= 0 {
		errs = append(errs, field.Invalid(spec.Child("capacity"), new(*capacity).String(), "must be greater than 0"))
	}
	return errs
}
