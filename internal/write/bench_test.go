package write_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/write"
	"github.com/strata/strata/internal/write/ownership"
)

// poolManifest returns a pool at v1beta1. With 7 variables it is like those of test/bench.
func poolManifest(variables int, image string) []byte {
	var env []string
	for i := range variables {
		env = append(env, fmt.Sprintf("{name: URL_%d, value: 'https://example.com/%08[1]d'}", i))
	}
	return fields(`apiVersion: workloads.strata.dev/v1beta1, kind: WorkerPool, metadata: {name: it, namespace: ns, labels: {team: a}},
		spec: {replicas: 1, strategy: RollingUpdate, podLabels: {app: it, tier: batch},
			container: {name: worker, image: ` + image + `, command: [worker, --serve], env: [` + strings.Join(env, ", ") + `],
				resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}},
			autoscaling: {minReplicas: 1, maxReplicas: 20, metrics: [{resource: cpu, averageUtilization: 70}]}}`)
}

// BenchmarkStages runs the stages of a write at v1beta1 to a pool that is stored at v1, without HTTP or etcd.
func BenchmarkStages(b *testing.B) {
	crd := must(must(crdfiles.Read("testdata/pools.yaml")).Kinds())[0]
	for i, k := range []*kind.Kind{crd, pools()} {
		for _, variables := range []int{7, 70, 700} {
			b.Run(fmt.Sprintf("%s/%d variables", []string{"CRD", "Go"}[i], variables), func(b *testing.B) {
				benchmarkVerbs(b, k, "v1beta1", poolManifest(variables, "a"), poolManifest(variables, "b"))
			})
		}
	}
}

// benchmarkVerbs creates an object from one manifest, and changes it to another.
func benchmarkVerbs(b *testing.B, k *kind.Kind, version string, first, second []byte) {
	writer := must(write.NewWriter(k, k.StorageVersion, func(string) bool { return true }))
	request := func(manager, subresource string, edit func(kind.Object) (kind.Object, error)) write.Request {
		return write.Request{Actor: ownership.Actor{Manager: manager, Version: version, Subresource: subresource}, Namespace: "ns", Name: "it", Edit: edit}
	}
	put := func(manager string, manifest []byte) write.Request {
		view, _, err := k.Decode(manifest, version)
		k.Default(must(view, err))
		return request(manager, "", func(current kind.Object) (kind.Object, error) {
			if current != nil {
				view.SetResourceVersion(current.GetResourceVersion())
				view.SetManagedFields(current.GetManagedFields())
			}
			return view, nil
		})
	}
	apply := func(manifest []byte) write.Request {
		r, config := request("applier", "", nil), &unstructured.Unstructured{}
		r.Apply = &write.Apply{Config: must(config, config.UnmarshalJSON(manifest)), Force: true}
		return r
	}
	stored := must(writer.Run(b.Context(), put("creator", first), nil)).ReadBack
	stored.SetResourceVersion("1")
	run := func(name string, r write.Request, stored kind.Object) {
		b.Run(name, func(b *testing.B) { measure(b, func() { must(writer.Run(b.Context(), r, stored)) }) })
	}
	run("create", put("creator", first), nil)
	run("update", put("editor", second), stored)
	run("apply", apply(second), stored)
	if k.Version(version).Scale != nil {
		run("scale", request("scaler", kind.ScaleSubresource, func(current kind.Object) (kind.Object, error) {
			current.(*autoscalingv1.Scale).Spec.Replicas++
			return current, nil
		}), stored)
	}
}

// measure also reports CPU time, which a busy machine disturbs less than it does the clock.
func measure(b *testing.B, work func()) {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	work()
	before := used()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64((used()-before).Microseconds())/float64(b.N), "cpu-µs/op")
}
