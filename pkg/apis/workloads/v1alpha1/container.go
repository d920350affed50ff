package v1alpha1

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/strata/strata/pkg/apis/workloads"
)

// defaultContainerName names the container of a pool created at this version.
const defaultContainerName = "worker"

func flatten(c *workloads.Container, out *WorkerPoolSpec) {
	out.Image, out.Command = c.Image, c.Command
	if len(c.Env) > 0 {
		out.Env = make(map[string]string, len(c.Env))
		for _, variable := range c.Env {
			out.Env[variable.Name] = variable.Value
		}
	}
	if cpu, ok := c.Resources.Requests[workloads.ResourceCPU]; ok {
		out.CPU = &cpu
	}
	if memory, ok := c.Resources.Requests[workloads.ResourceMemory]; ok {
		out.Memory = &memory
	}
}

// unflatten returns the one container that in describes, or none.
func unflatten(in *WorkerPoolSpec) []workloads.Container {
	if in.Image == "" && len(in.Command) == 0 && len(in.Env) == 0 && in.CPU == nil && in.Memory == nil {
		return nil
	}
	c := workloads.Container{Name: defaultContainerName, Image: in.Image, Command: in.Command}
	for _, name := range slices.Sorted(maps.Keys(in.Env)) {
		c.Env = append(c.Env, workloads.EnvVar{Name: name, Value: in.Env[name]})
	}
	request := func(name workloads.ResourceName, quantity *resource.Quantity) {
		if quantity == nil {
			return
		}
		if c.Resources.Requests == nil {
			c.Resources.Requests = workloads.ResourceList{}
		}
		c.Resources.Requests[name] = *quantity
	}
	request(workloads.ResourceCPU, in.CPU)
	request(workloads.ResourceMemory, in.Memory)
	return []workloads.Container{c}
}

func envNames(env []workloads.EnvVar) []string {
	names := make([]string, len(env))
	for i, variable := range env {
		names[i] = variable.Name
	}
	return names
}

// reorder puts the variables named in order first, and leaves the others as they were.
func reorder(env []workloads.EnvVar, order []string) {
	if len(order) == 0 {
		return
	}
	// Ranks are negative, so that a name outside order, at 0, sorts last.
	rank := make(map[string]int, len(order))
	for i, name := range order {
		rank[name] = i - len(order)
	}
	slices.SortStableFunc(env, func(a, b workloads.EnvVar) int { return rank[a.Name] - rank[b.Name] })
}
