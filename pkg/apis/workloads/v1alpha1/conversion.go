package v1alpha1

import (
	"errors"

	"k8s.io/apimachinery/pkg/conversion"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/internal/carried"
	"github.com/strata/strata/pkg/carry"
)

// Convert_workloads_WorkerPool_To_v1alpha1_WorkerPool flattens the pool and carries the rest.
func Convert_workloads_WorkerPool_To_v1alpha1_WorkerPool(in *workloads.WorkerPool, out *WorkerPool, s conversion.Scope) error {
	if err := autoConvert_workloads_WorkerPool_To_v1alpha1_WorkerPool(in, out, s); err != nil {
		return err
	}
	return errors.Join(specCarrier.Put(out, hide(&in.Spec)), carried.PutStatus(in, out))
}

// Convert_v1alpha1_WorkerPool_To_workloads_WorkerPool restores what was carried.
func Convert_v1alpha1_WorkerPool_To_workloads_WorkerPool(in *WorkerPool, out *workloads.WorkerPool, s conversion.Scope) error {
	if err := autoConvert_v1alpha1_WorkerPool_To_workloads_WorkerPool(in, out, s); err != nil {
		return err
	}
	hidden, err := specCarrier.Take(out)
	if err != nil {
		return err
	}
	// A sorted environment has no carried order, yet new names must follow it.
	if old, ok := carry.Replaced[*workloads.WorkerPool](s); ok && len(old.Spec.Template.Containers) > 0 {
		hidden.EnvOrder = envNames(old.Spec.Template.Containers[0].Env)
	}
	if err := hidden.restore(&out.Spec); err != nil {
		return err
	}
	return carried.TakeStatus(out)
}

// Convert_workloads_WorkerPoolSpec_To_v1alpha1_WorkerPoolSpec flattens the first container and the autoscaling rule.
func Convert_workloads_WorkerPoolSpec_To_v1alpha1_WorkerPoolSpec(in *workloads.WorkerPoolSpec, out *WorkerPoolSpec, s conversion.Scope) error {
	*out = WorkerPoolSpec{PoolSize: new(in.Replicas)}
	if len(in.Template.Containers) > 0 {
		flatten(&in.Template.Containers[0], out)
	}
	if rule := in.Autoscaling; rule != nil {
		out.MinSize, out.MaxSize = new(rule.MinReplicas), new(rule.MaxReplicas)
		if i := cpuTargetIndex(rule.Metrics); i >= 0 {
			out.TargetCPUUtilizationPercentage = rule.Metrics[i].AverageUtilization
		}
	}
	return autoConvert_workloads_WorkerPoolSpec_To_v1alpha1_WorkerPoolSpec(in, out, s)
}

// Convert_v1alpha1_WorkerPoolSpec_To_workloads_WorkerPoolSpec builds the container and the autoscaling rule.
func Convert_v1alpha1_WorkerPoolSpec_To_workloads_WorkerPoolSpec(in *WorkerPoolSpec, out *workloads.WorkerPoolSpec, s conversion.Scope) error {
	*out = workloads.WorkerPoolSpec{Template: workloads.WorkerTemplate{Containers: unflatten(in)}}
	if in.PoolSize != nil {
		out.Replicas = *in.PoolSize
	}
	if in.MaxSize != nil {
		out.Autoscaling = &workloads.Autoscaling{MaxReplicas: *in.MaxSize}
		if in.MinSize != nil {
			out.Autoscaling.MinReplicas = *in.MinSize
		}
		if in.TargetCPUUtilizationPercentage != nil {
			out.Autoscaling.Metrics = []workloads.Metric{{Resource: workloads.ResourceCPU, AverageUtilization: in.TargetCPUUtilizationPercentage}}
		}
	}
	return autoConvert_v1alpha1_WorkerPoolSpec_To_workloads_WorkerPoolSpec(in, out, s)
}

// Convert_workloads_WorkerPoolStatus_To_v1alpha1_WorkerPoolStatus renames the counts.
func Convert_workloads_WorkerPoolStatus_To_v1alpha1_WorkerPoolStatus(in *workloads.WorkerPoolStatus, out *WorkerPoolStatus, s conversion.Scope) error {
	out.PoolSize, out.ReadySize = in.Replicas, in.ReadyReplicas
	return autoConvert_workloads_WorkerPoolStatus_To_v1alpha1_WorkerPoolStatus(in, out, s)
}

// Convert_v1alpha1_WorkerPoolStatus_To_workloads_WorkerPoolStatus renames the counts.
func Convert_v1alpha1_WorkerPoolStatus_To_workloads_WorkerPoolStatus(in *WorkerPoolStatus, out *workloads.WorkerPoolStatus, s conversion.Scope) error {
	out.Replicas, out.ReadyReplicas = in.PoolSize, in.ReadySize
	return autoConvert_v1alpha1_WorkerPoolStatus_To_workloads_WorkerPoolStatus(in, out, s)
}
