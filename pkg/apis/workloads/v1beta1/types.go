package v1beta1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +genclient
// +genclient:method=GetScale,verb=get,subresource=scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=UpdateScale,verb=update,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +genclient:method=ApplyScale,verb=apply,subresource=scale,input=k8s.io/api/autoscaling/v1.Scale,result=k8s.io/api/autoscaling/v1.Scale
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// WorkerPool is a set of identical workers and its autoscaling rule.
// What this version cannot show is kept when it is written; v1 shows everything.
type WorkerPool struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard object metadata. The name must be a DNS label.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`

	// spec is the state that the pool should have.
	// +required
	Spec WorkerPoolSpec `json:"spec" protobuf:"bytes,2,opt,name=spec"`
	// status is the state that the pool was last seen in. It is written through /status.
	// +optional
	Status WorkerPoolStatus `json:"status,omitempty" protobuf:"bytes,3,opt,name=status"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// WorkerPoolList is a list of pools.
type WorkerPoolList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is the standard list metadata.
	// +optional
	metav1.ListMeta `json:"metadata,omitempty" protobuf:"bytes,1,opt,name=metadata"`

	// items are the pools.
	Items []WorkerPool `json:"items" protobuf:"bytes,2,rep,name=items"`
}

// WorkerPoolSpec is the state that a pool should have.
type WorkerPoolSpec struct {
	// replicas is the number of workers. It may lie outside the autoscaling range.
	// +optional
	// +default=1
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=10000
	Replicas *int32 `json:"replicas,omitempty" protobuf:"varint,1,opt,name=replicas"`
	// strategy is how workers are replaced when their description changes.
	// +optional
	// +default="RollingUpdate"
	Strategy Strategy `json:"strategy,omitempty" protobuf:"bytes,2,opt,name=strategy,casttype=Strategy"`
	// podLabels are put on each worker. They may not set workloads.strata.dev/pool.
	// +optional
	PodLabels map[string]string `json:"podLabels,omitempty" protobuf:"bytes,3,rep,name=podLabels"`
	// container is the first process of each worker. A new name renames it in place.
	// +required
	Container Container `json:"container" protobuf:"bytes,4,opt,name=container"`
	// autoscaling, if set, lets the number of workers follow the load.
	// +optional
	Autoscaling *Autoscaling `json:"autoscaling,omitempty" protobuf:"bytes,5,opt,name=autoscaling"`
}

// Strategy is a way to replace workers.
// +enum
type Strategy string

const (
	// StrategyRollingUpdate replaces a few workers at a time.
	StrategyRollingUpdate Strategy = "RollingUpdate"
	// StrategyRecreate stops all workers before it starts new ones.
	StrategyRecreate Strategy = "Recreate"
)

// Container is one process of a worker.
type Container struct {
	// name is a DNS label, unique within the pool.
	// +required
	// +k8s:validation:maxLength=63
	// +k8s:validation:pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
	Name string `json:"name" protobuf:"bytes,1,opt,name=name"`
	// image is the container image to run.
	// +required
	// +k8s:validation:minLength=1
	Image string `json:"image,omitempty" protobuf:"bytes,2,opt,name=image"`
	// command replaces the image's entry point and arguments.
	// +optional
	// +listType=atomic
	Command []string `json:"command,omitempty" protobuf:"bytes,3,rep,name=command"`
	// env is the container's environment, in order: a value may refer to an earlier one as $(NAME).
	// +optional
	// +listType=map
	// +listMapKey=name
	// +patchStrategy=merge
	// +patchMergeKey=name
	Env []EnvVar `json:"env,omitempty" patchStrategy:"merge" patchMergeKey:"name" protobuf:"bytes,4,rep,name=env"`
	// resources is what the container needs and may use.
	// +optional
	Resources Resources `json:"resources,omitempty,omitzero" protobuf:"bytes,5,opt,name=resources"`
}

// EnvVar is an environment variable.
type EnvVar struct {
	// name is made of printable ASCII characters other than "=".
	// +required
	// +k8s:validation:minLength=1
	Name string `json:"name" protobuf:"bytes,1,opt,name=name"`
	// value is the variable's value.
	// +optional
	Value string `json:"value,omitempty" protobuf:"bytes,2,opt,name=value"`
}

// Resources is what a container needs and may use.
type Resources struct {
	// requests are the cpu and memory that are set aside. Each is at most its limit.
	// +optional
	Requests ResourceList `json:"requests,omitempty" protobuf:"bytes,1,rep,name=requests,casttype=ResourceList,castkey=ResourceName"`
	// limits are the most cpu and memory that may be used.
	// +optional
	Limits ResourceList `json:"limits,omitempty" protobuf:"bytes,2,rep,name=limits,casttype=ResourceList,castkey=ResourceName"`
}

// ResourceList holds a quantity for each resource.
type ResourceList map[ResourceName]resource.Quantity

// ResourceName names a compute resource.
// +enum
type ResourceName string

const (
	// ResourceCPU is processor time, in cores.
	ResourceCPU ResourceName = "cpu"
	// ResourceMemory is memory, in bytes.
	ResourceMemory ResourceName = "memory"
)

// Autoscaling is the rule by which a pool grows and shrinks.
type Autoscaling struct {
	// minReplicas is the fewest workers to scale to.
	// +optional
	// +default=1
	// +k8s:validation:minimum=1
	// +k8s:validation:maximum=10000
	MinReplicas *int32 `json:"minReplicas,omitempty" protobuf:"varint,1,opt,name=minReplicas"`
	// maxReplicas is the most workers to scale to. It is at least minReplicas.
	// +required
	// +k8s:validation:minimum=1
	// +k8s:validation:maximum=10000
	MaxReplicas int32 `json:"maxReplicas,omitempty" protobuf:"varint,2,opt,name=maxReplicas"`
	// metrics are the targets to hold. The one that asks for most workers wins.
	// +optional
	// +listType=atomic
	// +k8s:validation:maxItems=16
	Metrics []Metric `json:"metrics,omitempty" protobuf:"bytes,3,rep,name=metrics"`
}

// Metric is a target for the average use of one resource. It has exactly one of
// averageUtilization and averageValue.
type Metric struct {
	// resource is the resource whose use is measured.
	// +required
	Resource ResourceName `json:"resource,omitempty" protobuf:"bytes,1,opt,name=resource,casttype=ResourceName"`
	// averageUtilization is the target as a percentage of the request.
	// +optional
	// +k8s:validation:minimum=1
	AverageUtilization *int32 `json:"averageUtilization,omitempty" protobuf:"varint,2,opt,name=averageUtilization"`
	// averageValue is the target as a quantity greater than zero.
	// +optional
	AverageValue *resource.Quantity `json:"averageValue,omitempty" protobuf:"bytes,3,opt,name=averageValue"`
}

// WorkerPoolStatus is the state that a pool was last seen in.
type WorkerPoolStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	// +k8s:validation:minimum=0
	ObservedGeneration int64 `json:"observedGeneration,omitempty" protobuf:"varint,1,opt,name=observedGeneration"`
	// replicas is the number of workers that exist.
	// +optional
	// +k8s:validation:minimum=0
	Replicas int32 `json:"replicas,omitempty" protobuf:"varint,2,opt,name=replicas"`
	// readyReplicas is the number of workers that are ready.
	// +optional
	// +k8s:validation:minimum=0
	ReadyReplicas int32 `json:"readyReplicas,omitempty" protobuf:"varint,3,opt,name=readyReplicas"`
	// conditions are the latest observations of the pool, one of each type.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type" protobuf:"bytes,4,rep,name=conditions"`
}
