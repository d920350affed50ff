package main

import (
	"encoding/json"
	"fmt"
	"hash/crc32"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
	"github.com/strata/strata/pkg/generated/clientset/versioned/scheme"
)

// pools makes WorkerPools of about 1 KiB. They have one shape, with values that differ.
type pools struct{}

var variables = []string{"QUEUE_URL", "CACHE_URL", "INPUT_URL", "OUTPUT_URL", "METRICS_URL", "TRACES_URL", "CONFIG_URL"}

func (pools) shapeCount() int { return 1 }

// ownValues are those of the variables.
func (pools) ownValues(i int) (values []string) {
	name := objectName(i)
	for _, variable := range variables {
		values = append(values, fmt.Sprintf("https://example.com/%08x", crc32.ChecksumIEEE([]byte(name+variable))))
	}
	return values
}

func (p pools) object(i int, at state) *v1beta1.WorkerPool {
	name := objectName(i)
	var env []v1beta1.EnvVar
	for n, value := range p.ownValues(i) {
		env = append(env, v1beta1.EnvVar{Name: variables[n], Value: value})
	}
	return &v1beta1.WorkerPool{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: "WorkerPool"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": team(i)}},
		Spec: v1beta1.WorkerPoolSpec{
			Replicas:  new(at.replicas + 1),
			Strategy:  "RollingUpdate",
			PodLabels: map[string]string{"app": name, "tier": "batch"},
			Container: v1beta1.Container{
				Name: "worker", Image: image(at), Command: []string{"worker", "--serve"}, Env: env,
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

func image(at state) string { return fmt.Sprint("registry.example.com/worker:1.", at.release) }

func (p pools) manifest(i int, at state) []byte { return toJSON(p.object(i, at)) }

func (pools) releasePatch(at state) string {
	return fmt.Sprintf(`{"spec":{"container":{"image":%q}}}`, image(at))
}

func (p pools) check(i int, at state, body []byte) error {
	var got v1beta1.WorkerPool
	if err := json.Unmarshal(body, &got); err != nil {
		return err
	}
	return p.checkTyped(i, at, &got)
}

func (p pools) checkTyped(i int, at state, got *v1beta1.WorkerPool) error {
	if want := p.object(i, at); got.Name != want.Name || !equality.Semantic.DeepEqual(got.Spec, want.Spec) {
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
