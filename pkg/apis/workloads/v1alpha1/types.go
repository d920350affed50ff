package v1alpha1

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
// This version is deprecated. What it cannot show is kept when it is written; v1 shows everything.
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
	// size is the number of workers. It may lie outside the autoscaling range.
	// +optional
	// +default=1
	// +k8s:validation:minimum=0
	// +k8s:validation:maximum=10000
	// ---
	// The Go name differs because protobuf types have a Size method.
	PoolSize *int32 `json:"size,omitempty" protobuf:"varint,1,opt,name=size"`
	// strategy is how workers are replaced when their description changes.
	// +optional
	// +default="Recreate"
	Strategy Strategy `json:"strategy,omitempty" protobuf:"bytes,2,opt,name=strategy,casttype=Strategy"`
	// image is the container image to run.
	// +required
	// +k8s:validation:minLength=1
	Image string `json:"image,omitempty" protobuf:"bytes,3,opt,name=image"`
	// command replaces the image's entry point and arguments.
	// +optional
	// +listType=atomic
	Command []string `json:"command,omitempty" protobuf:"bytes,4,rep,name=command"`
	// env is the container's environment. New names go after the existing ones, sorted.
	// +optional
	Env map[string]string `json:"env,omitempty" protobuf:"bytes,5,rep,name=env"`
	// cpu is the processor time that is set aside for the container.
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty" protobuf:"bytes,6,opt,name=cpu"`
	// memory is the memory that is set aside for the container.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty" protobuf:"bytes,7,opt,name=memory"`
	// minSize is the fewest workers to scale to. It needs maxSize, and then defaults to 1.
	// +optional
	// +k8s:validation:minimum=1
	// +k8s:validation:maximum=10000
	MinSize *int32 `json:"minSize,omitempty" protobuf:"varint,8,opt,name=minSize"`
	// maxSize is the most workers to scale to, and at least minSize. Setting it turns
	// autoscaling on; removing it removes the whole autoscaling rule.
	// +optional
	// +k8s:validation:minimum=1
	// +k8s:validation:maximum=10000
	MaxSize *int32 `json:"maxSize,omitempty" protobuf:"varint,9,opt,name=maxSize"`
	// targetCPUUtilizationPercentage is the average cpu use to hold, as a percentage of cpu. It needs maxSize.
	// +optional
	// +k8s:validation:minimum=1
	TargetCPUUtilizationPercentage *int32 `json:"targetCPUUtilizationPercentage,omitempty" protobuf:"varint,10,opt,name=targetCPUUtilizationPercentage"`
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

// WorkerPoolStatus is the state that a pool was last seen in.
type WorkerPoolStatus struct {
	// observedGeneration is the metadata.generation that this status describes.
	// +optional
	// +k8s:validation:minimum=0
	ObservedGeneration int64 `json:"observedGeneration,omitempty" protobuf:"varint,1,opt,name=observedGeneration"`
	// size is the number of workers that exist.
	// +optional
	// +k8s:validation:minimum=0
	// ---
	// The Go name differs because protobuf types have a Size method.
	PoolSize int32 `json:"size,omitempty" protobuf:"varint,2,opt,name=size"`
	// readySize is the number of workers that are ready.
	// +optional
	// +k8s:validation:minimum=0
	ReadySize int32 `json:"readySize,omitempty" protobuf:"varint,3,opt,name=readySize"`
	// conditions are the latest observations of the pool, one of each type.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +patchStrategy=merge
	// +patchMergeKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty" patchStrategy:"merge" patchMergeKey:"type" protobuf:"bytes,4,rep,name=conditions"`
}
