package ownership_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/convert"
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

func TestConversionsOfAMove(t *testing.T) {
	for name, c := range map[string]struct {
		kind     *kind.Kind
		write    step
		from, to string
		most     int
	}{
		"rules need only the two views": {pipelines(), patch("a", v1, "spec: {timeout: 10m, env: {X: x}, ports: ["+variables(64, "{name: p%d, port: 1}")+"]}"), v1, v3, 4},
		"Go code that copies":           {workerPools(), apply("a", v1alpha1, "spec: {image: a, size: 2, env: {"+variables(64, "V%d: x")+"}}"), v1alpha1, v1, 6},
		"and its creator":               {workerPools(), patch("a", v1alpha1, "spec: {image: a, size: 2, env: {"+variables(64, "V%d: x")+"}}"), v1alpha1, v1, 16},
	} {
		counted := *c.kind
		count := &counter{Model: counted.Model}
		counted.Model = count
		got := moved(t, must(ownership.NewTracker(&counted)), written(t, c.kind, c.write), c.from, c.to)
		if t.Log(name, count.conversions); len(got) != 1 || count.conversions > c.most {
			t.Errorf("%s: moving took %d conversions, want at most %d, and gave %v", name, count.conversions, c.most, got)
		}
	}
}

func TestObjectsThatAreAlikeShareOneSearch(t *testing.T) {
	counted := *workerPools()
	count := &counter{Model: counted.Model}
	counted.Model = count
	shared := must(ownership.NewTracker(&counted))
	var conversions []int
	for _, spec := range []string{"image: a, size: 2, env: {X: x}", "image: b, size: 3, env: {X: z}", "image: b, size: 3, env: {Z: z}"} {
		hub := written(t, workerPools(), patch("a", v1alpha1, "spec: {"+spec+"}"))
		count.conversions = 0
		if diff := cmp.Diff(moved(t, must(ownership.NewTracker(workerPools())), hub, v1alpha1, v1), moved(t, shared, hub, v1alpha1, v1)); diff != "" {
			t.Errorf("the owners of {%s} (-alone +after others):\n%s", spec, diff)
		}
		conversions = append(conversions, count.conversions)
	}
	if conversions[1] >= conversions[0] || conversions[2] != conversions[0] {
		t.Errorf("the moves took %v conversions, want fewer only for the second", conversions)
	}
}

// A third field decides which of two equal fields goes where, so changing it along with one of them shows nothing.
func TestManagersOfSwappedFieldsAreMovedExactly(t *testing.T) {
	const swap = "self.mode == 'in' ? {'mode': self.mode, '%[1]s': self.%[4]s, '%[2]s': self.%[3]s} : {'mode': self.mode, '%[1]s': self.%[3]s, '%[2]s': self.%[4]s}"
	ends := func(a, b string) string {
		return structOf("mode: " + text + ", " + a + ": " + text + ", " + b + ": " + text)
	}
	inside := kindOf(t, stepOf(v1, v2, fmt.Sprintf("from: .spec.ends, to: .spec.ends, forward: %q, backward: %q",
		fmt.Sprintf(swap, "source", "target", "near", "far"), fmt.Sprintf(swap, "near", "far", "source", "target"))),
		"ends: "+ends("near", "far"), "ends: "+ends("source", "target"))
	beside := must(must(crdfiles.Read("testdata/routes.yaml")).Definitions[0].Kind())
	swapInGo := func(a, b, toA, toB string) func(convert.Content, *metav1.ObjectMeta) (convert.Content, error) {
		return func(content convert.Content, _ *metav1.ObjectMeta) (convert.Content, error) {
			spec, _ := content["spec"].(object)
			ends, _ := spec["ends"].(object)
			if spec["mode"] == "in" {
				ends = object{a: ends[b], b: ends[a]}
			}
			return mergePatch(content, object{"spec": object{"ends": object{a: nil, b: nil, toA: ends[a], toB: ends[b]}}}), nil
		}
	}
	routes := must(crdfiles.Read("testdata/routes.yaml")).Definitions[0]
	routes.Conversion = nil
	inGo := must(routes.Kind(convert.FuncStep{From: v1, To: v2, Forward: swapInGo("near", "far", "source", "target"), Backward: swapInGo("source", "target", "near", "far")}))
	// The objects differ only in their values, and one tracker meets them all.
	trackers := map[*kind.Kind]*ownership.Tracker{inside: must(ownership.NewTracker(inside)), beside: must(ownership.NewTracker(beside)), inGo: must(ownership.NewTracker(inGo))}
	for mode, near := range map[string]string{"out": "spec.ends.source", "in": "spec.ends.target"} {
		for _, far := range []string{"there", "here"} {
			for k, c := range map[*kind.Kind]struct{ all, own, modePath string }{
				inside: {"ends: {mode: %s, near: here, far: %s}", "ends: {mode: %s, near: here}", "spec.ends.mode"},
				beside: {"mode: %s, ends: {near: here, far: %s}", "mode: %s, ends: {near: here}", "spec.mode"},
				inGo:   {"mode: %s, ends: {near: here, far: %s}", "mode: %s, ends: {near: here}", "spec.mode"},
			} {
				hub := written(t, k, apply("a", v1, "spec: {"+fmt.Sprintf(c.all, mode, far)+"}"), apply("b", v1, "spec: {"+fmt.Sprintf(c.own, mode)+"}"))
				got := moved(t, trackers[k], hub, v1, v2)
				want := map[string][]string{"a Apply v2": {c.modePath, "spec.ends.source", "spec.ends.target"}, "b Apply v2": {c.modePath, near}}
				if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
					t.Errorf("with %s %s and far %s (-want +got):\n%s", c.modePath, mode, far, diff)
				}
			}
		}
	}
}

// BenchmarkMoveManagers is what retire adds to a migration for each object of a Go kind, once it has met one that is alike. The pool is like those of test/bench.
func BenchmarkMoveManagers(b *testing.B) {
	s := newStore(workerPools(), v1)
	must(patch("creator", v1beta1, `spec: {replicas: 1, strategy: RollingUpdate, podLabels: {app: pool, tier: batch},
		container: {name: worker, image: a, command: [worker, --serve], env: [`+variables(7, "{name: V%d, value: v%[1]d}")+`],
			resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}},
		autoscaling: {minReplicas: 1, maxReplicas: 20, metrics: [{resource: cpu, averageUtilization: 70}]}}`).do(s))
	tracker := must(ownership.NewTracker(s.kind))
	for b.Loop() {
		if _, _, err := tracker.MoveManagers(s.hub, v1beta1, v1); err != nil {
			b.Fatal(err)
		}
	}
}

// Such an entry is left when the files lose a field for a while.
func TestAnItemThatIsGoneGivesNoShareInAnAtomicList(t *testing.T) {
	k := kindOf(t, "", "name: "+text+", l: "+setOf(text), "name: "+text+", l: "+atomicList(text))
	hub := written(t, k, apply("a", v1, "spec: {name: a, l: [other]}"))
	hub.SetManagedFields(written(t, k, apply("a", v1, "spec: {name: a, l: [gone]}")).GetManagedFields())
	if diff := cmp.Diff(map[string][]string{"a Apply v2": {"spec.name"}}, moved(t, must(ownership.NewTracker(k)), hub, v1, v2)); diff != "" {
		t.Errorf("the owners (-want +got):\n%s", diff)
	}
}

func TestManagersThatNoOneVersionSuitsGoApart(t *testing.T) {
	const x, z = "x: " + text, "z: " + text
	k := kindOf(t, "", x, x+", "+z+", own: "+text, z)
	hub := written(t, k, patch("creator", v2, "spec: {x: a, z: b, own: c}"), apply("a", v2, "spec: {x: a}"), apply("b", v2, "spec: {z: b}"))
	entries, unowned, err := must(ownership.NewTracker(k)).MoveManagers(hub, v2, v1, v3)
	want := map[string][]string{
		"a Apply v1": {"spec.x"}, "b Apply v3": {"spec.z"}, "creator Update v1": {"spec", "spec.x"}, "creator Update v3": {"spec", "spec.z"},
	}
	if diff := cmp.Diff(want, owners(entries)); diff != "" || err != nil || fmt.Sprint(unowned) != "[spec.own]" {
		t.Errorf("got %v, %v and the owners (-want +got):\n%s", unowned, err, diff)
	}
}
