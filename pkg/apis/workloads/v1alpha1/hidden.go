package v1alpha1

import (
	"fmt"
	"slices"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/internal/carried"
	"github.com/strata/strata/pkg/carry"
)

// hiddenSpec is what this version cannot show. Its JSON names must never change.
type hiddenSpec struct {
	Labels map[string]string `json:"spec.template.labels,omitempty"`
	// ContainerName is empty for the default name.
	ContainerName string                 `json:"spec.template.containers[0].name,omitempty"`
	Limits        workloads.ResourceList `json:"spec.template.containers[0].resources.limits,omitempty"`
	// EnvOrder is empty when the names are sorted.
	EnvOrder []string `json:"_envOrder,omitempty"`
	// OtherMetrics are all but the CPU target, which stands at TargetIndex.
	OtherMetrics []carried.Metric `json:"spec.autoscaling.metrics,omitempty"`
	// TargetIndex is nil when the target is last or absent.
	TargetIndex *int `json:"_targetIndex,omitempty"`

	carried.SinceV1
}

var specCarrier = carry.Spec[hiddenSpec](workloads.GroupName)

// cpuTargetIndex returns the position of the one metric that this version shows, or -1.
func cpuTargetIndex(metrics []workloads.Metric) int {
	return slices.IndexFunc(metrics, func(m workloads.Metric) bool {
		return m.Resource == workloads.ResourceCPU && m.AverageUtilization != nil
	})
}

func hide(spec *workloads.WorkerPoolSpec) hiddenSpec {
	hidden := hiddenSpec{Labels: spec.Template.Labels, SinceV1: carried.Hide(spec)}
	if len(spec.Template.Containers) > 0 {
		first := &spec.Template.Containers[0]
		hidden.Limits = first.Resources.Limits
		if first.Name != defaultContainerName {
			hidden.ContainerName = first.Name
		}
		if names := envNames(first.Env); !slices.IsSorted(names) {
			hidden.EnvOrder = names
		}
	}
	if spec.Autoscaling != nil {
		target := cpuTargetIndex(spec.Autoscaling.Metrics)
		for i, metric := range spec.Autoscaling.Metrics {
			if i != target {
				hidden.OtherMetrics = append(hidden.OtherMetrics, carried.Metric(metric))
			}
		}
		if target >= 0 && target < len(hidden.OtherMetrics) {
			hidden.TargetIndex = &target
		}
	}
	return hidden
}

// restore puts the hidden part back into a freshly converted spec.
func (h *hiddenSpec) restore(spec *workloads.WorkerPoolSpec) error {
	targetIndex := len(h.OtherMetrics)
	if h.TargetIndex != nil {
		if *h.TargetIndex < 0 || *h.TargetIndex > targetIndex {
			return specCarrier.Malformed(fmt.Errorf("_targetIndex %d lies outside the metrics", *h.TargetIndex))
		}
		targetIndex = *h.TargetIndex
	}
	spec.Template.Labels = h.Labels
	if len(spec.Template.Containers) > 0 {
		first := &spec.Template.Containers[0]
		first.Resources.Limits = h.Limits
		if h.ContainerName != "" {
			first.Name = h.ContainerName
		}
		reorder(first.Env, h.EnvOrder)
	}
	if rule := spec.Autoscaling; rule != nil {
		var others []workloads.Metric
		for _, metric := range h.OtherMetrics {
			others = append(others, workloads.Metric(metric))
		}
		rule.Metrics = slices.Insert(others, targetIndex, rule.Metrics...)
	}
	h.Restore(spec)
	return nil
}
