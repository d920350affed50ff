package apitest_test

import (
	"context"
	"fmt"
	"math/rand/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/apis/workloads/v1alpha1"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/apitest"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry"
	"github.com/strata/strata/pkg/registry/workerpool"
)

var api = apiserver.API{
	Name:        "pools",
	AddToScheme: install.AddToScheme,
	OpenAPI:     openapi.GetOpenAPIDefinitions,
	Resources:   []registry.Resource{workerpool.Resource()},
}

// Fill gives the random objects a value that chance would not find.
func ExampleCheck() {
	images := apitest.Fill(func(pool *workloads.WorkerPool, r *rand.Rand) {
		for i := range pool.Spec.Template.Containers {
			pool.Spec.Template.Containers[i].Image = fmt.Sprintf("worker@sha256:%064x", r.Uint64())
		}
	})
	fmt.Println(apitest.Check(context.Background(), api, apitest.Options{Objects: 20, Fill: []apitest.Filler{images}}))
	// Output: <nil>
}

func ExampleStart() {
	ctx := context.Background()
	config, stop, err := apitest.Start(ctx, api)
	if err != nil {
		panic(err)
	}
	defer func() { _ = stop() }()

	client := versioned.NewForConfigOrDie(config)
	old := &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Name: "render"}, Spec: v1alpha1.WorkerPoolSpec{Image: "render:4.2"}}
	if _, err := client.WorkloadsV1alpha1().WorkerPools("video").Create(ctx, old, metav1.CreateOptions{}); err != nil {
		panic(err)
	}
	pool, err := client.WorkloadsV1().WorkerPools("video").Get(ctx, "render", metav1.GetOptions{})
	if err != nil {
		panic(err)
	}
	fmt.Println(pool.Spec.Template.Containers[0].Name, pool.Spec.Template.Containers[0].Image)
	// Output: worker render:4.2
}
