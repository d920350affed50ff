package workerpool

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/v1alpha1"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

const firstContainer = "spec.template.containers[0]"

func v1beta1Paths(pool) map[string]string {
	return map[string]string{
		"spec.template.labels":     "spec.podLabels",
		"spec.template.containers": "spec.container",
		firstContainer:             "spec.container",
	}
}

func v1alpha1Paths(p pool) map[string]string {
	paths := map[string]string{
		"spec.replicas":                        "spec.size",
		"spec.template.containers":             "spec.image",
		firstContainer:                         "spec",
		firstContainer + ".resources.requests": "spec",
		"spec.autoscaling.minReplicas":         "spec.minSize",
		"spec.autoscaling.maxReplicas":         "spec.maxSize",
		"status.replicas":                      "status.size",
		"status.readyReplicas":                 "status.readySize",
	}
	if containers := p.Spec.Template.Containers; len(containers) > 0 {
		for i, variable := range containers[0].Env {
			paths[fmt.Sprintf("%s.env[%d].name", firstContainer, i)] = "spec.env[" + variable.Name + "]"
		}
	}
	if p.Spec.Autoscaling != nil {
		for i, metric := range p.Spec.Autoscaling.Metrics {
			if metric.Resource == workloads.ResourceCPU && metric.AverageUtilization != nil {
				paths[fmt.Sprintf("spec.autoscaling.metrics[%d].averageUtilization", i)] = "spec.targetCPUUtilizationPercentage"
				paths["spec.autoscaling.metrics"] = "spec.targetCPUUtilizationPercentage"
				break
			}
		}
	}
	return paths
}

// validateV1beta1 keeps a hidden container from standing in for a missing one.
func validateV1beta1(view, _ runtime.Object) field.ErrorList {
	container, path := &view.(*v1beta1.WorkerPool).Spec.Container, field.NewPath("spec", "container")
	var errs field.ErrorList
	if container.Name == "" {
		errs = append(errs, field.Required(path.Child("name"), ""))
	}
	if container.Image == "" {
		errs = append(errs, field.Required(path.Child("image"), ""))
	}
	return errs
}

func validateV1alpha1(view, old runtime.Object) field.ErrorList {
	spec, path := &view.(*v1alpha1.WorkerPool).Spec, field.NewPath("spec")
	var errs field.ErrorList
	if spec.Image == "" {
		errs = append(errs, field.Required(path.Child("image"), ""))
	}
	if spec.MaxSize != nil {
		return errs
	}
	// Values left over from a rule that this write removes go with it.
	var before v1alpha1.WorkerPoolSpec
	if old != nil {
		before = old.(*v1alpha1.WorkerPool).Spec
	}
	needsMaxSize := func(name string, value, previous *int32) {
		if value != nil && !ptr.Equal(value, previous) {
			errs = append(errs, field.Invalid(path.Child(name), *value, "has no meaning without spec.maxSize: set that too, or remove this field"))
		}
	}
	needsMaxSize("minSize", spec.MinSize, before.MinSize)
	needsMaxSize("targetCPUUtilizationPercentage", spec.TargetCPUUtilizationPercentage, before.TargetCPUUtilizationPercentage)
	return errs
}
