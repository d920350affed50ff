package ownership_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/write/ownership"
)

func written(t *testing.T, k *kind.Kind, steps ...step) kind.Object {
	s := newStore(k, v1)
	scenario{steps: steps}.run(t, s, "setting up")
	return s.hub
}

func moved(t *testing.T, tracker *ownership.Tracker, hub kind.Object, from, to string) map[string][]string {
	entries, _, err := tracker.MoveManagers(hub, from, to)
	if err != nil {
		t.Fatal(err)
	}
	return owners(entries)
}

func TestManagersOfLookalikesAreMovedWithoutASearch(t *testing.T) {
	counted := *workerPools()
	count := &counter{Model: counted.Model}
	counted.Model = count
	tracker := must(ownership.NewTracker(&counted))
	for _, c := range []struct {
		spec     string
		searches bool
	}{{"image: a, size: 2", true}, {"image: b, size: 3", false}, {"image: b, size: 3, command: [run]", true}, {"image: c, size: 4", false}} {
		hub := written(t, workerPools(), apply("a", v1alpha1, "spec: {"+c.spec+"}"))
		count.conversions = 0
		got := moved(t, tracker, hub, v1alpha1, v1)
		if searched := count.conversions > 10; searched != c.searches {
			t.Errorf("%s took %d conversions", c.spec, count.conversions)
		}
		if diff := cmp.Diff(moved(t, must(ownership.NewTracker(&counted)), hub, v1alpha1, v1), got); diff != "" {
			t.Errorf("%s (-alone +after the others):\n%s", c.spec, diff)
		}
	}
}

func TestTheSamePathsAreNotEnoughToBeALookalike(t *testing.T) {
	routes := must(must(crdfiles.Read("testdata/routes.yaml")).Definitions[0].Kind())
	tracker := must(ownership.NewTracker(routes))
	for _, far := range []string{"there", "here"} {
		for mode, want := range map[string]string{"out": "spec.ends.source", "in": "spec.ends.target"} {
			hub := written(t, routes, apply("a", v1, "spec: {mode: "+mode+", ends: {far: "+far+"}}"), apply("b", v1, "spec: {ends: {near: here}}"))
			got := moved(t, tracker, hub, v1, v2)
			if !slices.Equal(got["b Apply v2"], []string{want}) {
				t.Errorf("with the mode %s, the owners are %v", mode, got)
			}
			if diff := cmp.Diff(moved(t, must(ownership.NewTracker(routes)), hub, v1, v2), got); diff != "" {
				t.Errorf("with the mode %s (-alone +after the others):\n%s", mode, diff)
			}
		}
	}
}
