// Package pooltest gives tests the API that cmd/strata serves. It stands apart
// so that servertest knows no kind.
package pooltest

import (
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry"
	"github.com/strata/strata/pkg/registry/workerpool"
)

// API returns the declaration of WorkerPool.
func API() apiserver.API {
	return apiserver.API{
		Name:        "strata",
		AddToScheme: install.AddToScheme,
		OpenAPI:     openapi.GetOpenAPIDefinitions,
		Resources:   []registry.Resource{workerpool.Resource()},
	}
}
