package registry_test

import (
	"context"
	"fmt"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/apis/workloads/validation"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry"
)

// A kind at two versions, with /status and /scale at both. The declaration has
// two mistakes, and any command reports them together before it starts.
func ExampleKind() {
	type pool = *workloads.WorkerPool
	pools := registry.Kind[pool]{
		Plural: "workerpools",
		Versions: []registry.Version[pool]{
			{Name: "v1"},
			{Name: "v1alpha1", Deprecation: "v1alpha1 is deprecated; use v1"}, // Needs ReplicasPath: "spec.size".
		},
		StorageVersion: "v2",
		Status:         true,
		Scale: &registry.Scale[pool]{
			Get: func(p pool) (desired, observed int32) { return p.Spec.Replicas, p.Status.Replicas },
			Set: func(p pool, desired int32) { p.Spec.Replicas = desired },
		},
		Validate: validation.ValidateWorkerPool,
	}

	api := apiserver.API{
		Name:        "pools",
		AddToScheme: install.AddToScheme,
		OpenAPI:     openapi.GetOpenAPIDefinitions,
		Resources:   []registry.Resource{pools.Resource()},
	}
	fmt.Println(apiserver.Run(context.Background(), api, []string{"version"}, apiserver.Options{}))
	// Output:
	// the API is declared wrongly:
	//   - WorkerPool: StorageVersion "v2" is not one of its versions (v1, v1alpha1)
	//   - WorkerPool: version "v1alpha1" has no integer field at ReplicasPath "spec.replicas"
}
