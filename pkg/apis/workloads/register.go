package workloads

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of WorkerPool.
const GroupName = "workloads.strata.dev"

// AddToScheme registers the hub types.
func AddToScheme(scheme *runtime.Scheme) error {
	hub := schema.GroupVersion{Group: GroupName, Version: runtime.APIVersionInternal}
	scheme.AddKnownTypes(hub, &WorkerPool{}, &WorkerPoolList{})
	return nil
}
