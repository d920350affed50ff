package main

import (
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/kube-openapi/pkg/common"

	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/apitest"
	poolmodels "github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

// withWorkerPools serves a second group, from another module, beside this one's.
func withWorkerPools() apiserver.API {
	both := api
	both.AddToScheme = new(runtime.NewSchemeBuilder(api.AddToScheme, install.AddToScheme)).AddToScheme
	both.OpenAPI = func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		models := api.OpenAPI(ref)
		maps.Copy(models, poolmodels.GetOpenAPIDefinitions(ref))
		return models
	}
	both.Resources = append(slices.Clone(api.Resources), workerpool.Resource())
	return both
}

func TestTwoGroupsInOneBinary(t *testing.T) {
	apitest.Lossless(t, withWorkerPools(), apitest.Options{Objects: 30})

	config := apitest.Serve(t, withWorkerPools(), "--runtime-config=workloads.strata.dev/v1alpha1=false")
	want := []string{
		"backups.example.com/v1 backupplans", "backups.example.com/v1 backupplans/status", "backups.example.com/v1 vaults",
		"backups.example.com/v1alpha1 backupplans", "backups.example.com/v1alpha1 backupplans/status",
		"workloads.strata.dev/v1 workerpools", "workloads.strata.dev/v1 workerpools/scale", "workloads.strata.dev/v1 workerpools/status",
		"workloads.strata.dev/v1beta1 workerpools", "workloads.strata.dev/v1beta1 workerpools/scale", "workloads.strata.dev/v1beta1 workerpools/status",
	}
	for _, legacy := range []bool{false, true} {
		client := discovery.NewDiscoveryClientForConfigOrDie(config)
		client.UseLegacyDiscovery = legacy
		_, lists, err := client.ServerGroupsAndResources()
		must(t, err)
		var got []string
		for _, list := range lists {
			for _, resource := range list.APIResources {
				if list.GroupVersion != "v1" {
					got = append(got, list.GroupVersion+" "+resource.Name)
				}
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("legacy=%v: discovery lists\n%q, want\n%q", legacy, got, want)
		}
	}
}
