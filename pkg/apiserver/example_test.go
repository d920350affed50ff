package apiserver_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry"
	"github.com/strata/strata/pkg/registry/workerpool"
)

// This is the whole main function of a server with every command.
func ExampleMain() {
	apiserver.Main(apiserver.API{
		Name:        "pools",
		AddToScheme: install.AddToScheme,
		OpenAPI:     openapi.GetOpenAPIDefinitions,
		Resources:   []registry.Resource{workerpool.Resource()},
	})
}

// Any command can run inside another program. This one prints what a cluster
// needs, under the API's own name.
func ExampleRun() {
	api := apiserver.API{
		Name:        "pools",
		AddToScheme: install.AddToScheme,
		OpenAPI:     openapi.GetOpenAPIDefinitions,
		Resources:   []registry.Resource{workerpool.Resource()},
	}
	var manifests strings.Builder
	err := apiserver.Run(context.Background(), api, []string{"manifests", "--image", "pools:1.0"}, apiserver.Options{Stdout: &manifests})
	if err != nil {
		panic(err)
	}
	for line := range strings.Lines(manifests.String()) {
		if strings.HasPrefix(line, "  namespace:") {
			fmt.Print(line)
			break
		}
	}
	// Output: namespace: "pools-system"
}
