// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/strata/strata/pkg/apis/workloads
// +k8s:defaulter-gen=TypeMeta
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.strata.workloads.v1
// +k8s:protobuf-gen=package
// +groupName=workloads.strata.dev

// Package v1 is the preferred version of the workloads.strata.dev group. It shows
// every field of a WorkerPool.
package v1
