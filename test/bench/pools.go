package main

import (
	"encoding/json"
	"fmt"
	"hash/fnv"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
	"github.com/strata/strata/pkg/generated/clientset/versioned/scheme"
)

// pools is what the server should hold. The benchmark changes these two values of each.
type pools []struct{ replicas, release int32 }

func poolName(i int) string { return fmt.Sprintf("pool-%06d", i) }

// object returns a pool of about 1 KiB, with values that differ between pools.
func (p pools) object(i int) *v1beta1.WorkerPool {
	name := poolName(i)
	var env []v1beta1.EnvVar
	for _, variable := range []string{"QUEUE_URL", "CACHE_URL", "INPUT_URL", "OUTPUT_URL", "METRICS_URL", "TRACES_URL", "CONFIG_URL"} {
		id := fnv.New32a()
		_, _ = id.Write([]byte(name + variable))
		env = append(env, v1beta1.EnvVar{Name: variable, Value: fmt.Sprintf("https://example.com/%08x", id.Sum32())})
	}
	return &v1beta1.WorkerPool{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "WorkerPool"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": fmt.Sprint("team-", i%50)}},
		Spec: v1beta1.WorkerPoolSpec{
			Replicas:  new(p[i].replicas + 1),
			Strategy:  "RollingUpdate",
			PodLabels: map[string]string{"app": name, "tier": "batch"},
			Container: v1beta1.Container{
				Name: "worker", Image: p.image(i), Command: []string{"worker", "--serve"}, Env: env,
				Resources: v1beta1.Resources{
					Requests: v1beta1.ResourceList{"cpu": resource.MustParse("250m"), "memory": resource.MustParse("256Mi")},
					Limits:   v1beta1.ResourceList{"memory": resource.MustParse("1Gi")},
				},
			},
			Autoscaling: &v1beta1.Autoscaling{
				MinReplicas: new(int32(1)), MaxReplicas: 20,
				Metrics: []v1beta1.Metric{{Resource: "cpu", AverageUtilization: new(int32(70))}},
			},
		},
	}
}

func (p pools) image(i int) string { return fmt.Sprint("registry.example.com/worker:1.", p[i].release) }

func (p pools) manifest(i int) []byte {
	manifest, err := json.Marshal(p.object(i))
	if err != nil {
		panic(err)
	}
	return manifest
}

func (p pools) check(i int, got *v1beta1.WorkerPool) error {
	if want := p.object(i); got.Name != want.Name || !equality.Semantic.DeepEqual(got.Spec, want.Spec) || len(got.ManagedFields) == 0 {
		return fmt.Errorf("wrong answer for %s: %+v", want.Name, got)
	}
	return nil
}

func decode[T runtime.Object](body []byte) (T, error) {
	obj, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), body)
	typed, ok := obj.(T)
	if err == nil && !ok {
		err = fmt.Errorf("the answer is a %T, not a %T", obj, typed)
	}
	return typed, err
}

func (p pools) checkObject(i int, body []byte) error {
	got, err := decode[*v1beta1.WorkerPool](body)
	if err != nil {
		return err
	}
	return p.check(i, got)
}

func (p pools) checkList(body []byte) error {
	list, err := decode[*v1beta1.WorkerPoolList](body)
	if err != nil {
		return err
	}
	if len(list.Items) != len(p) {
		return fmt.Errorf("the list has %d items, not %d", len(list.Items), len(p))
	}
	for i := range list.Items {
		if err := p.check(i, &list.Items[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p pools) checkRows(rows []metav1.TableRow) error {
	if len(rows) != len(p) {
		return fmt.Errorf("the table has %d rows, not %d", len(rows), len(p))
	}
	for i, row := range rows {
		if len(row.Cells) < 2 || row.Cells[0] != poolName(i) || row.Cells[1] != float64(p[i].replicas+1) {
			return fmt.Errorf("wrong row for %s: %v", poolName(i), row.Cells)
		}
	}
	return nil
}
