package apitest_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/common"

	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apis/workloads/v1alpha1"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/apitest"
)

// awkwardPool adds the cases that a converter treats specially and chance seldom finds.
func awkwardPool(pool *workloads.WorkerPool, r *rand.Rand) {
	if containers := pool.Spec.Template.Containers; len(containers) > 0 {
		if r.IntN(3) == 0 {
			containers[r.IntN(len(containers))].Name = "worker"
		}
		if r.IntN(4) == 0 {
			containers[0].Resources.Limits = workloads.ResourceList{workloads.ResourceCPU: resource.MustParse("1e12")}
			containers[0].Resources.Requests = workloads.ResourceList{workloads.ResourceCPU: resource.MustParse("0.5"), workloads.ResourceMemory: {}}
		}
	}
	if rule := pool.Spec.Autoscaling; rule != nil && r.IntN(2) == 0 {
		for range 1 + r.IntN(3) {
			target := workloads.Metric{Resource: workloads.ResourceCPU, AverageUtilization: new(70 + r.Int32N(2))}
			rule.Metrics = slices.Insert(rule.Metrics, r.IntN(len(rule.Metrics)+1), target)
		}
	}
}

func TestWorkerPoolIsLossless(t *testing.T) {
	apitest.Lossless(t, pooltest.API(), apitest.Options{Objects: 200, Fill: []apitest.Filler{apitest.Fill(awkwardPool)}})
}

// broken returns WorkerPool with one conversion followed by spoil.
func broken[In, Out any](convert func(*In, *Out, conversion.Scope) error, spoil func(in *In, out *Out)) apiserver.API {
	return withScheme(func(scheme *runtime.Scheme) error {
		return scheme.AddConversionFunc((*In)(nil), (*Out)(nil), func(in, out any, scope conversion.Scope) error {
			err := convert(in.(*In), out.(*Out), scope)
			spoil(in.(*In), out.(*Out))
			return err
		})
	})
}

func withScheme(change func(*runtime.Scheme) error) apiserver.API {
	api := pooltest.API()
	api.AddToScheme = func(scheme *runtime.Scheme) error { return errors.Join(install.AddToScheme(scheme), change(scheme)) }
	return api
}

func withoutProperty(model, property string) apiserver.API {
	api := pooltest.API()
	generated := api.OpenAPI
	api.OpenAPI = func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		models := generated(ref)
		delete(models[model].Schema.Properties, property)
		return models
	}
	return api
}

var (
	toBeta    = v1beta1.Convert_workloads_WorkerPool_To_v1beta1_WorkerPool
	toAlpha   = v1alpha1.Convert_workloads_WorkerPool_To_v1alpha1_WorkerPool
	fromAlpha = v1alpha1.Convert_v1alpha1_WorkerPool_To_workloads_WorkerPool
)

func droppingLabels() apiserver.API {
	return broken(toBeta, func(_ *workloads.WorkerPool, out *v1beta1.WorkerPool) { out.Spec.PodLabels = nil })
}

// None of these is given any help: the schema and validation find the objects.
func TestFaultsAreNamed(t *testing.T) {
	for name, c := range map[string]struct {
		api  apiserver.API
		want []string
	}{
		"a dropped field": {droppingLabels(), []string{
			"hub → v1beta1 → hub: spec.template.labels: was {",
			"v1beta1 → hub → v1beta1: spec.podLabels: was {",
		}},
		"a reordered list": {broken(toBeta, func(_ *workloads.WorkerPool, out *v1beta1.WorkerPool) {
			if rule := out.Spec.Autoscaling; rule != nil {
				rule.Metrics = slices.Clone(rule.Metrics)
				slices.Reverse(rule.Metrics)
			}
		}), []string{"hub → v1beta1 → hub: spec.autoscaling.metrics: was reordered"}},
		"a changed input": {broken(toAlpha, func(in *workloads.WorkerPool, _ *v1alpha1.WorkerPool) {
			for _, c := range in.Spec.Template.Containers {
				slices.SortFunc(c.Env, func(a, b workloads.EnvVar) int { return strings.Compare(a.Name, b.Name) })
			}
		}), []string{"hub → v1alpha1 changes its input: spec.template.containers[", "].env: was reordered"}},
		"a range over a map": {broken(fromAlpha, func(in *v1alpha1.WorkerPool, out *workloads.WorkerPool) {
			for i, name := range slices.Collect(maps.Keys(in.Spec.Env)) {
				out.Spec.Template.Containers[0].Env[i] = workloads.EnvVar{Name: name, Value: in.Spec.Env[name]}
			}
		}), []string{"v1alpha1 → hub is not deterministic: spec.template.containers[0].env"}},
		"a forgotten carrier": {broken(toBeta, func(in *workloads.WorkerPool, out *v1beta1.WorkerPool) { out.Annotations = in.Annotations }), []string{
			"hub → v1beta1 → hub: spec.template.containers[1]: was {",
			"hub → v1beta1 → hub: status.updatedReplicas: was ",
		}},
		"a panic": {broken(toBeta, func(in *workloads.WorkerPool, _ *v1beta1.WorkerPool) {
			if in.Name != "" {
				_ = in.Spec.Autoscaling.MaxReplicas
			}
		}), []string{"hub → v1beta1 → hub: panic: runtime error: invalid memory address or nil pointer dereference, at apitest_test.go:"}},
		"a default that overwrites a stored zero": {withScheme(func(scheme *runtime.Scheme) error {
			scheme.AddTypeDefaultingFunc(&v1alpha1.WorkerPool{}, func(obj any) {
				pool := obj.(*v1alpha1.WorkerPool)
				v1alpha1.SetObjectDefaults_WorkerPool(pool)
				pool.Spec.PoolSize = new(max(1, *pool.Spec.PoolSize))
			})
			return nil
		}), []string{"hub → v1alpha1 → hub as JSON with defaults: spec.replicas: was 0, and is now 1"}},
		"a list that skips its items' conversion": {broken(v1beta1.Convert_workloads_WorkerPoolList_To_v1beta1_WorkerPoolList,
			func(in *workloads.WorkerPoolList, out *v1beta1.WorkerPoolList) {
				for i := range in.Items {
					out.Items[i].Annotations = in.Items[i].Annotations
				}
			}), []string{`hub → v1beta1 differs in a list: metadata.annotations["workloads.strata.dev/carried-spec"]`}},
		"a stale schema": {withoutProperty(v1.Container{}.OpenAPIModelName(), "command"), []string{
			"the schema of v1: spec.template.containers.command: is in the Go type and not in the schema",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			err := apitest.Check(t.Context(), c.api, apitest.Options{Seed: 7, Objects: 25})
			for _, want := range append(c.want, "(seed 7)", "WorkerPool: ") {
				if !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("want %q in:\n%v", want, err)
				}
			}
		})
	}
}

func TestASeedRepeatsItsFailure(t *testing.T) {
	run := func(seed uint64) string {
		_, findings, _ := strings.Cut(fmt.Sprint(apitest.Check(t.Context(), droppingLabels(), apitest.Options{Seed: seed, Objects: 10})), "\n")
		return findings
	}
	if first := run(1); first != run(1) || first == run(2) {
		t.Errorf("seed 1 gave\n%s\nthen\n%s\nand seed 2 gave\n%s", first, run(1), run(2))
	}
}
