package workloads

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PoolLabel is the label whose value is the name of a worker's pool.
const PoolLabel = GroupName + "/pool"

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// WorkerPool is a set of identical workers and its autoscaling rule.
type WorkerPool struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	Spec   WorkerPoolSpec
	Status WorkerPoolStatus
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// WorkerPoolList is a list of pools.
type WorkerPoolList struct {
	metav1.TypeMeta
	metav1.ListMeta

	Items []WorkerPool
}

// WorkerPoolSpec is the state that a pool should have.
type WorkerPoolSpec struct {
	Replicas    int32
	Strategy    Strategy
	Template    WorkerTemplate
	Autoscaling *Autoscaling
}

// Strategy is a way to replace workers.
type Strategy string

// The strategies.
const (
	StrategyRollingUpdate Strategy = "RollingUpdate"
	StrategyRecreate      Strategy = "Recreate"
)

// WorkerTemplate describes each worker.
type WorkerTemplate struct {
	Labels     map[string]string
	Containers []Container
}

// Container is one process of a worker.
type Container struct {
	Name      string
	Image     string
	Command   []string
	Env       []EnvVar
	Resources Resources
}

// EnvVar is an environment variable.
type EnvVar struct {
	Name  string
	Value string
}

// Resources is what a container needs and may use.
type Resources struct {
	Requests ResourceList
	Limits   ResourceList
}

// ResourceList holds a quantity for each resource.
type ResourceList map[ResourceName]resource.Quantity

// ResourceName names a compute resource.
type ResourceName string

// The resources.
const (
	ResourceCPU    ResourceName = "cpu"
	ResourceMemory ResourceName = "memory"
)

// Autoscaling is the rule by which a pool grows and shrinks.
type Autoscaling struct {
	MinReplicas                   int32
	MaxReplicas                   int32
	Metrics                       []Metric
	ScaleDownStabilizationSeconds *int32
}

// Metric is a target for the average use of one resource.
type Metric struct {
	Resource           ResourceName
	AverageUtilization *int32
	AverageValue       *resource.Quantity
}

// WorkerPoolStatus is the state that a pool was last seen in.
type WorkerPoolStatus struct {
	ObservedGeneration int64
	Replicas           int32
	ReadyReplicas      int32
	UpdatedReplicas    int32
	Conditions         []metav1.Condition
}
