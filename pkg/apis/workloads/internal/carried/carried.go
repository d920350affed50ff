// Package carried defines what WorkerPool's narrow versions hide. The JSON names
// here are stored in etcd and in exports, and must never change.
package carried

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/carry"
)

// Container is the carried form of a container.
type Container struct {
	Name     string                 `json:"name"`
	Image    string                 `json:"image"`
	Command  []string               `json:"command,omitempty"`
	Env      []EnvVar               `json:"env,omitempty"`
	Requests workloads.ResourceList `json:"requests,omitempty"`
	Limits   workloads.ResourceList `json:"limits,omitempty"`
}

// EnvVar is the carried form of an environment variable.
type EnvVar struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

// Metric is the carried form of a metric.
type Metric struct {
	Resource           workloads.ResourceName `json:"resource"`
	AverageUtilization *int32                 `json:"averageUtilization,omitempty"`
	AverageValue       *resource.Quantity     `json:"averageValue,omitempty"`
}

// SinceV1 is the part of the spec that only v1 shows.
type SinceV1 struct {
	LaterContainers []Container `json:"spec.template.containers[1:],omitempty"`
	Stabilization   *int32      `json:"spec.autoscaling.scaleDownStabilizationSeconds,omitempty"`
}

// Hide returns the part of spec that only v1 shows.
func Hide(spec *workloads.WorkerPoolSpec) SinceV1 {
	var hidden SinceV1
	for i, c := range spec.Template.Containers {
		if i == 0 {
			continue
		}
		later := Container{Name: c.Name, Image: c.Image, Command: c.Command, Requests: c.Resources.Requests, Limits: c.Resources.Limits}
		for _, variable := range c.Env {
			later.Env = append(later.Env, EnvVar(variable))
		}
		hidden.LaterContainers = append(hidden.LaterContainers, later)
	}
	if spec.Autoscaling != nil {
		hidden.Stabilization = spec.Autoscaling.ScaleDownStabilizationSeconds
	}
	return hidden
}

// Restore puts the hidden part back into a freshly converted spec.
func (h SinceV1) Restore(spec *workloads.WorkerPoolSpec) {
	for _, c := range h.LaterContainers {
		later := workloads.Container{Name: c.Name, Image: c.Image, Command: c.Command, Resources: workloads.Resources{Requests: c.Requests, Limits: c.Limits}}
		for _, variable := range c.Env {
			later.Env = append(later.Env, workloads.EnvVar(variable))
		}
		spec.Template.Containers = append(spec.Template.Containers, later)
	}
	if spec.Autoscaling != nil {
		spec.Autoscaling.ScaleDownStabilizationSeconds = h.Stabilization
	}
}

type hiddenStatus struct {
	UpdatedReplicas int32 `json:"status.updatedReplicas,omitempty"`
}

var statusCarrier = carry.Status[hiddenStatus](workloads.GroupName)

// PutStatus records on out the part of the status that only v1 shows.
func PutStatus(in *workloads.WorkerPool, out metav1.Object) error {
	return statusCarrier.Put(out, hiddenStatus{UpdatedReplicas: in.Status.UpdatedReplicas})
}

// TakeStatus moves that part from out's annotation back into its status.
func TakeStatus(out *workloads.WorkerPool) error {
	hidden, err := statusCarrier.Take(out)
	out.Status.UpdatedReplicas = hidden.UpdatedReplicas
	return err
}
