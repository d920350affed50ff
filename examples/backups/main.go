// Command backups serves the backups.example.com API. It is a worked example of
// a module that builds on Strata; docs/start/tutorial-go.md explains it.
package main

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/registry"

	"example.com/backups/pkg/apis/backups"
	v1 "example.com/backups/pkg/apis/backups/v1"
	"example.com/backups/pkg/apis/backups/v1alpha1"
	"example.com/backups/pkg/generated/openapi"
)

var types = runtime.NewSchemeBuilder(backups.AddToScheme, v1.AddToScheme, v1alpha1.AddToScheme)

var api = apiserver.API{
	Name:        "backups",
	AddToScheme: types.AddToScheme,
	OpenAPI:     openapi.GetOpenAPIDefinitions,
	Resources:   []registry.Resource{plans.Resource(), vaults.Resource()},
}

func main() { apiserver.Main(api) }
