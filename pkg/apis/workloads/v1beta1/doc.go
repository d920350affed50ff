// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/strata/strata/pkg/apis/workloads
// +k8s:defaulter-gen=TypeMeta
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=dev.strata.workloads.v1beta1
// +k8s:protobuf-gen=package
// +groupName=workloads.strata.dev

// Package v1beta1 is a version of the workloads.strata.dev group that shows only the
// first container of a WorkerPool.
package v1beta1
