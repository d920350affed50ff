package kind_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func bothSorts() *kind.Catalog {
	queues := must(must(crdfiles.Read("../../artifacts/examples/crd")).Kinds())[0]
	return must(kind.NewCatalog("test", install.AddToScheme, openapi.GetOpenAPIDefinitions, []kind.Declaration{workerpool.Resource(), queues}))
}

// eachModel gives test an object of each Model that has something which v1alpha1 hides.
func eachModel(t *testing.T, test func(t *testing.T, k *kind.Kind, hub kind.Object)) {
	specs := map[string]string{
		"WorkerPool": `{"template": {"containers": [{"name": "a", "image": "a"}, {"name": "b", "image": "unseen"}]}}`,
		"Queue":      `{"deadLetter": {"queue": "unseen"}}`,
	}
	for _, k := range bothSorts().Kinds {
		t.Run(k.Name, func(t *testing.T) {
			test(t, k, must(k.Unmarshal(fmt.Appendf(nil, `{"metadata": {"name": "one"}, "spec": %s}`, specs[k.Name]), "v1")))
		})
	}
}

func TestAViewHidesAndKeeps(t *testing.T) {
	eachModel(t, func(t *testing.T, k *kind.Kind, hub kind.Object) {
		visible := must(k.Visible(hub, "v1alpha1"))
		if text := string(must(kind.Marshal(visible))); strings.Contains(text, "unseen") {
			t.Errorf("v1alpha1 shows %s", text)
		}
		carried := must(k.Unmarshal(must(kind.Marshal(must(k.View(hub, "v1alpha1")))), "v1alpha1"))
		if !k.SameContent(carried, hub) || !k.SameContent(must(k.Restore(visible, "v1alpha1", hub)), hub) {
			t.Error("the hidden field did not come back, from the carrier or from the old object")
		}
		if k.SameContent(must(k.Hub(visible)), hub) {
			t.Error("an object without the hidden field counts as the same")
		}
	})
}

type countingModel struct {
	kind.Model
	views int
}

func (m *countingModel) View(hub kind.Object, version string) (kind.Object, error) {
	m.views++
	return m.Model.View(hub, version)
}

func TestViewsConvertOnceAndFollowTheMetadata(t *testing.T) {
	eachModel(t, func(t *testing.T, k *kind.Kind, hub kind.Object) {
		counter := &countingModel{Model: k.Model}
		k.Model = counter
		views := k.Views(hub)
		must(views.Typed("v1alpha1"))
		hub.SetGeneration(7)
		if view := must(views.At("v1alpha1")); view.GetGeneration() != 7 || counter.views != 1 {
			t.Errorf("the generation is %d, after %d conversions", view.GetGeneration(), counter.views)
		}
		// A converter may read labels.
		hub.SetLabels(map[string]string{"a": "b"})
		if view := must(views.At("v1alpha1")); view.GetLabels()["a"] != "b" || counter.views != 2 {
			t.Errorf("the labels are %v, after %d conversions", view.GetLabels(), counter.views)
		}
	})
}

func TestAViewListKeepsItsPlace(t *testing.T) {
	eachModel(t, func(t *testing.T, k *kind.Kind, hub kind.Object) {
		hubs := k.NewList()
		if err := meta.SetList(hubs, []runtime.Object{hub}); err != nil {
			t.Fatal(err)
		}
		place := must(meta.ListAccessor(hubs))
		place.SetResourceVersion("9")
		place.SetContinue("next")
		place.SetRemainingItemCount(new(int64(3)))
		views := must(k.ViewList(hubs, "v1alpha1"))
		got := must(meta.ListAccessor(views))
		if meta.LenList(views) != 1 || got.GetResourceVersion() != "9" || got.GetContinue() != "next" || *got.GetRemainingItemCount() != 3 {
			t.Errorf("got %+v", views)
		}
	})
}

func TestFind(t *testing.T) {
	catalog := bothSorts()
	for name, want := range map[string]string{
		"wp": "WorkerPool", "Queue": "Queue", "queues.messaging.example.com": "Queue",
		"queues.workloads.strata.dev": "", "": "",
	} {
		if k, err := catalog.Find(name); (err != nil) != (want == "") || err == nil && k.Name != want {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}
