// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=example.com/backups/pkg/apis/backups
// +k8s:defaulter-gen=TypeMeta
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.example.backups.v1

// Package v1 is a version of backups.example.com.
package v1
