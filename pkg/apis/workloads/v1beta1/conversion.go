package v1beta1

import (
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/conversion"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/internal/carried"
	"github.com/strata/strata/pkg/carry"
)

var specCarrier = carry.Spec[carried.SinceV1](workloads.GroupName)

// Convert_workloads_WorkerPool_To_v1beta1_WorkerPool carries what only v1 shows.
func Convert_workloads_WorkerPool_To_v1beta1_WorkerPool(in *workloads.WorkerPool, out *WorkerPool, s conversion.Scope) error {
	if err := autoConvert_workloads_WorkerPool_To_v1beta1_WorkerPool(in, out, s); err != nil {
		return err
	}
	return errors.Join(specCarrier.Put(out, carried.Hide(&in.Spec)), carried.PutStatus(in, out))
}

// Convert_v1beta1_WorkerPool_To_workloads_WorkerPool restores what was carried.
func Convert_v1beta1_WorkerPool_To_workloads_WorkerPool(in *WorkerPool, out *workloads.WorkerPool, s conversion.Scope) error {
	if err := autoConvert_v1beta1_WorkerPool_To_workloads_WorkerPool(in, out, s); err != nil {
		return err
	}
	hidden, err := specCarrier.Take(out)
	if err != nil {
		return err
	}
	hidden.Restore(&out.Spec)
	return carried.TakeStatus(out)
}

// Convert_workloads_WorkerPoolSpec_To_v1beta1_WorkerPoolSpec shows the template's labels and first container.
func Convert_workloads_WorkerPoolSpec_To_v1beta1_WorkerPoolSpec(in *workloads.WorkerPoolSpec, out *WorkerPoolSpec, s conversion.Scope) error {
	out.PodLabels, out.Container = in.Template.Labels, Container{}
	if len(in.Template.Containers) > 0 {
		if err := Convert_workloads_Container_To_v1beta1_Container(&in.Template.Containers[0], &out.Container, s); err != nil {
			return err
		}
	}
	return autoConvert_workloads_WorkerPoolSpec_To_v1beta1_WorkerPoolSpec(in, out, s)
}

// Convert_v1beta1_WorkerPoolSpec_To_workloads_WorkerPoolSpec builds the template.
func Convert_v1beta1_WorkerPoolSpec_To_workloads_WorkerPoolSpec(in *WorkerPoolSpec, out *workloads.WorkerPoolSpec, s conversion.Scope) error {
	out.Template = workloads.WorkerTemplate{Labels: in.PodLabels}
	if !reflect.ValueOf(&in.Container).Elem().IsZero() {
		out.Template.Containers = make([]workloads.Container, 1)
		if err := Convert_v1beta1_Container_To_workloads_Container(&in.Container, &out.Template.Containers[0], s); err != nil {
			return err
		}
	}
	return autoConvert_v1beta1_WorkerPoolSpec_To_workloads_WorkerPoolSpec(in, out, s)
}

// Convert_workloads_Autoscaling_To_v1beta1_Autoscaling leaves the stabilization window to the carrier.
func Convert_workloads_Autoscaling_To_v1beta1_Autoscaling(in *workloads.Autoscaling, out *Autoscaling, s conversion.Scope) error {
	return autoConvert_workloads_Autoscaling_To_v1beta1_Autoscaling(in, out, s)
}

// Convert_workloads_WorkerPoolStatus_To_v1beta1_WorkerPoolStatus leaves updatedReplicas to the carrier.
func Convert_workloads_WorkerPoolStatus_To_v1beta1_WorkerPoolStatus(in *workloads.WorkerPoolStatus, out *WorkerPoolStatus, s conversion.Scope) error {
	return autoConvert_workloads_WorkerPoolStatus_To_v1beta1_WorkerPoolStatus(in, out, s)
}
