// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/strata/strata/pkg/apis/workloads
// +k8s:defaulter-gen=TypeMeta
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.strata.workloads.v1alpha1
// +k8s:protobuf-gen=package
// +groupName=workloads.strata.dev

// Package v1alpha1 is the oldest version of the workloads.strata.dev group, with a
// flat WorkerPool. The server warns that it is deprecated: use v1.
package v1alpha1
