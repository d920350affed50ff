package install_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/apis/workloads/v1alpha1"
	"github.com/strata/strata/pkg/apis/workloads/validation"
)

// FuzzCarrier shows that any carrier is either refused by name or gives a pool
// that, if valid, survives another round trip.
func FuzzCarrier(f *testing.F) {
	const key = workloads.GroupName + "/carried-spec"
	for _, seed := range []string{
		``, `null`, `{"format":2}`, `{"format":1,"fields":null}`, `{"format":1,"fields":{"_targetIndex":-1}}`,
		`{"format":1,"fields":{"_envOrder":["B","B","C"],"spec.template.labels":{"a":"b"},"spec.template.containers[0].name":"main"}}`,
		`{"format":1,"fields":{"_targetIndex":0,"spec.autoscaling.metrics":[{"resource":"memory","averageValue":"1e3"}]}}`,
		`{"format":1,"fields":{"spec.template.containers[1:]":[{"name":"logs","image":"é","limits":{"cpu":"0.5"}}]}}`,
	} {
		f.Add(seed)
	}
	scheme := runtime.NewScheme()
	if err := install.AddToScheme(scheme); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, carrier string) {
		view := &v1alpha1.WorkerPool{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: carrier}},
			Spec:       v1alpha1.WorkerPoolSpec{Image: "a", Env: map[string]string{"A": "", "B": ""}, MaxSize: new(int32(2)), TargetCPUUtilizationPercentage: new(int32(50))},
		}
		scheme.Default(view)
		var hub, again workloads.WorkerPool
		if err := scheme.Convert(view, &hub, nil); err != nil {
			if !strings.Contains(err.Error(), key) {
				t.Fatalf("the error does not name the annotation: %v", err)
			}
			return
		}
		if len(validation.ValidateWorkerPool(&hub)) > 0 {
			return
		}
		view = &v1alpha1.WorkerPool{}
		if err := scheme.Convert(&hub, view, nil); err != nil {
			t.Fatal(err)
		}
		if err := scheme.Convert(view, &again, nil); err != nil || !equality.Semantic.DeepEqual(hub.Spec, again.Spec) {
			t.Fatalf("%+v came back as %+v, %v", hub.Spec, again.Spec, err)
		}
	})
}
