// Command strata serves the WorkerPool API, and inspects and migrates its storage.
package main

import (
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry"
	"github.com/strata/strata/pkg/registry/workerpool"
)

func main() {
	apiserver.Main(apiserver.API{
		Name:        "strata",
		AddToScheme: install.AddToScheme,
		OpenAPI:     openapi.GetOpenAPIDefinitions,
		Resources:   []registry.Resource{workerpool.Resource()},
	})
}
