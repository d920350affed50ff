package apitest_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apis/workloads"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apis/workloads/validation"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/apitest"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
	"github.com/strata/strata/pkg/registry"
)

type pool = *workloads.WorkerPool

var replicas = &registry.Scale[pool]{
	Get: func(p pool) (int32, int32) { return p.Spec.Replicas, 0 },
	Set: func(p pool, desired int32) { p.Spec.Replicas = desired },
}

// declared returns WorkerPool at v1 alone, with a changed declaration.
func declared(change func(*registry.Kind[pool])) apiserver.API {
	k := registry.Kind[pool]{Plural: "workerpools", Versions: []registry.Version[pool]{{Name: "v1"}}, Validate: validation.ValidateWorkerPool}
	change(&k)
	api := pooltest.API()
	api.Resources = []registry.Resource{k.Resource()}
	return api
}

// demanding adds a rule that chance cannot meet.
func demanding(path string, met func(pool) bool) apiserver.API {
	return declared(func(k *registry.Kind[pool]) {
		k.Validate = func(p pool) field.ErrorList {
			if met(p) {
				return validation.ValidateWorkerPool(p)
			}
			return field.ErrorList{field.Invalid(field.NewPath(path), "", "must be signed")}
		}
	})
}

func wantIn(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("want %q in:\n%v", want, err)
	}
}

func TestWhatIsNotTestedDoesNotPass(t *testing.T) {
	signed := func(p pool) bool { return p.Spec.Template.Labels["signed"] == "yes" }
	few := apitest.Options{Objects: 30}

	wantIn(t, apitest.Check(t.Context(), demanding("spec.template.labels", signed), few), "no random object was valid")

	optional := demanding("spec.template.labels", func(p pool) bool { return signed(p) || len(p.Spec.Template.Labels) == 0 })
	wantIn(t, apitest.Check(t.Context(), optional, few), "v1: spec.template.labels: was empty in every valid object")

	few.NeverSet = []string{"spec.template.labels"}
	apitest.Lossless(t, optional, few)

	few.NeverSet = nil
	few.Fill = []apitest.Filler{apitest.Fill(func(p pool, _ *rand.Rand) { p.Spec.Template.Labels = map[string]string{"signed": "yes"} })}
	apitest.Lossless(t, optional, few)

	few.Fill = []apitest.Filler{apitest.Fill(func(*v1.WorkerPool, *rand.Rand) {})}
	wantIn(t, apitest.Check(t.Context(), optional, few), "not the hub type of any kind: v1.WorkerPool")
}

func TestTheServerFindsAWrongReplicasPath(t *testing.T) {
	api := declared(func(k *registry.Kind[pool]) {
		k.Versions[0].ReplicasPath = "spec.autoscaling.maxReplicas"
		k.Scale = replicas
	})
	wantIn(t, apitest.Check(t.Context(), api, apitest.Options{Objects: 30}), "a write to /scale at v1: spec.autoscaling.maxReplicas: is the ReplicasPath, but shows")
}

func TestAClusterScopedKindWithSubresources(t *testing.T) {
	apitest.Lossless(t, declared(func(k *registry.Kind[pool]) {
		k.ClusterScoped, k.Status, k.ValidateStatus = true, true, validation.ValidateWorkerPoolStatus
		k.Scale = replicas
	}), apitest.Options{Objects: 30})
}

func TestServeKeepsObjectsInAGivenFolder(t *testing.T) {
	dir := t.TempDir()
	t.Run("first server", func(t *testing.T) {
		p := &v1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}
		p.Spec.Template.Containers = []v1.Container{{Name: "a", Image: "b"}}
		pools := versioned.NewForConfigOrDie(apitest.Serve(t, pooltest.API(), "--data-dir", dir)).WorkloadsV1().WorkerPools("any")
		if _, err := pools.Create(t.Context(), p, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	})
	pools := versioned.NewForConfigOrDie(apitest.Serve(t, pooltest.API(), "--data-dir="+dir)).WorkloadsV1().WorkerPools("any")
	if _, err := pools.Get(t.Context(), "kept", metav1.GetOptions{}); err != nil {
		t.Error(err)
	}
}

func TestStartSaysWhyTheServerDidNotStart(t *testing.T) {
	_, _, err := apitest.Start(t.Context(), pooltest.API(), "--storage-version=workerpools=v9")
	wantIn(t, err, "v9")
}
