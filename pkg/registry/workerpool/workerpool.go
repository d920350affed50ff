// Package workerpool declares the WorkerPool resource.
package workerpool

import (
	"strconv"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/validation"
	"github.com/strata/strata/pkg/registry"
)

type pool = *workloads.WorkerPool

// Resource returns WorkerPool at v1, v1beta1 and v1alpha1.
func Resource() registry.Resource {
	return registry.Kind[pool]{
		Plural:     "workerpools",
		ShortNames: []string{"wp"},
		Categories: []string{"all"},
		Versions: []registry.Version[pool]{{
			Name:    "v1",
			Columns: columns("Desired"),
			Fields:  fields("spec.replicas"),
		}, {
			Name:         "v1beta1",
			Columns:      columns("Desired"),
			Fields:       fields("spec.replicas"),
			Paths:        v1beta1Paths,
			ValidateView: validateV1beta1,
		}, {
			Name:         "v1alpha1",
			Deprecation:  "workloads.strata.dev/v1alpha1 WorkerPool is deprecated; use workloads.strata.dev/v1 WorkerPool",
			Columns:      columns("Size"),
			Fields:       fields("spec.size"),
			ReplicasPath: "spec.size",
			Paths:        v1alpha1Paths,
			ValidateView: validateV1alpha1,
		}},
		Status: true,
		Scale: &registry.Scale[pool]{
			Get:      func(p pool) (int32, int32) { return p.Spec.Replicas, p.Status.Replicas },
			Set:      func(p pool, desired int32) { p.Spec.Replicas = desired },
			Selector: func(p pool) string { return workloads.PoolLabel + "=" + p.Name },
		},
		ValidateName:   apivalidation.NameIsDNSLabel,
		Validate:       validation.ValidateWorkerPool,
		ValidateStatus: validation.ValidateWorkerPoolStatus,
	}.Resource()
}

func columns(countName string) []registry.Column[pool] {
	return []registry.Column[pool]{
		{Name: countName, Type: "integer", Description: "The number of workers asked for.", Value: func(p pool) any { return int64(p.Spec.Replicas) }},
		{Name: "Ready", Type: "integer", Description: "The number of workers that are ready.", Value: func(p pool) any { return int64(p.Status.ReadyReplicas) }},
		{Name: "Images", Wide: true, Description: "The image of each container.", Value: images},
	}
}

func images(p pool) any {
	names := make([]string, len(p.Spec.Template.Containers))
	for i, c := range p.Spec.Template.Containers {
		names[i] = c.Image
	}
	return strings.Join(names, ",")
}

func fields(countPath string) map[string]func(pool) string {
	return map[string]func(pool) string{
		countPath:       func(p pool) string { return strconv.Itoa(int(p.Spec.Replicas)) },
		"spec.strategy": func(p pool) string { return string(p.Spec.Strategy) },
	}
}
