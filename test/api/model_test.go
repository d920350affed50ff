package api

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	beta "github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

// exploration is one random sequence of writes, to a server and to the model.
type exploration struct {
	model
	*rand.Rand
	// mutator is nil if the server has no webhook.
	mutator *mutator
	history []string
}

func (e *exploration) oneOf(values []any) any { return values[e.IntN(len(values))] }

// drawSlots states some of the slots that a version shows. An update also removes some.
func (e *exploration) drawSlots(s statement, version string, status, applies bool) {
	for _, name := range slices.Sorted(maps.Keys(e.slots)) {
		slot := e.slots[name]
		if slot.paths[version] == "" || slot.inStatus() != status || e.IntN(3) > 0 {
			continue
		}
		if slot.required {
			// The founder would lose them to a change; appliers may share them.
			s.values[name] = e.values[name]
		} else if s.values[name] = e.oneOf(slot.values); !applies && e.IntN(4) == 0 {
			s.values[name] = nil
		}
	}
}

var itemNames = []string{"p", "q", "r", "s"}

// drawItem states an item, and some of its fields that a version shows.
func (e *exploration) drawItem(s statement, version, list, item string) {
	s.values[list+"/"+item] = true
	for _, name := range slices.Sorted(maps.Keys(e.lists[list].fields)) {
		if field := e.lists[list].fields[name]; field.paths[version] != "" && e.IntN(2) == 0 {
			s.values[list+"/"+item+"/"+name] = e.oneOf(field.values)
		}
	}
}

func (e *exploration) drawAppliedLists(s statement, version string) {
	for _, name := range slices.Sorted(maps.Keys(e.lists)) {
		if e.lists[name].paths[version] == "" || e.lists[name].atomic {
			continue
		}
		for _, item := range slices.Concat(e.order[name], itemNames) {
			if s.values[name+"/"+item] == nil && e.IntN(4) == 0 {
				e.drawItem(s, version, name, item)
				s.order[name] = append(s.order[name], item)
			}
		}
		slices.SortStableFunc(s.order[name], func(a, b string) int {
			all := slices.Concat(e.order[name], itemNames)
			return slices.Index(all, a) - slices.Index(all, b)
		})
	}
}

// drawListEdits adds, edits or removes an item of each list, or reorders it.
func (e *exploration) drawListEdits(s statement, version string) {
	for _, name := range slices.Sorted(maps.Keys(e.lists)) {
		if e.lists[name].paths[version] == "" {
			continue
		}
		e.restate(s, name)
		order, item := s.order[name], itemNames[e.IntN(len(itemNames))]
		switch i := slices.Index(order, item); {
		case i < 0:
			e.drawItem(s, version, name, item)
			order = slices.Insert(order, e.IntN(len(order)+1), item)
		case e.IntN(3) == 0:
			e.drawItem(s, version, name, item)
		case e.IntN(2) == 0:
			s.values[name+"/"+item], order = nil, slices.Delete(order, i, i+1)
		default:
			e.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		}
		s.order[name] = order
	}
}

// restate copies a list from the model.
func (e *exploration) restate(s statement, list string) {
	s.order[list] = slices.Clone(e.order[list])
	for name, value := range e.values {
		if strings.HasPrefix(name, list+"/") {
			s.values[name] = value
		}
	}
}

// planMutation has the webhook of some version set a slot and reverse the lists,
// and returns how the model does the same. Admission changes no owner.
func (e *exploration) planMutation(c client) (mutate func()) {
	e.mutator.edits.Delete(c.namespace)
	version, name := e.versions[e.IntN(len(e.versions))], slices.Sorted(maps.Keys(e.slots))[e.IntN(len(e.slots))]
	if !e.slots[name].mutable || e.slots[name].paths[version] == "" {
		return func() {}
	}
	value := e.oneOf(e.slots[name].values)
	e.history = append(e.history, fmt.Sprintf("the webhook at %s will reverse the lists, and set %s to %s", version, name, asJSON(value)))
	e.mutator.edits.Store(c.namespace, plannedEdit{version: version, edit: func(o object) object {
		for _, l := range e.lists {
			if path := l.paths[version]; path != "" && len(o.list(path)) > 0 {
				items := o.list(path)
				slices.Reverse(items[l.pinned:])
				o = o.with(path, items)
			}
		}
		return e.render(o, version, statement{values: map[string]any{name: value}})
	}})
	return func() {
		e.values[name] = value
		for name, l := range e.lists {
			if l.paths[version] != "" {
				slices.Reverse(e.order[name])
			}
		}
	}
}

// step makes one write, and returns the answer and the status that it should have.
func (e *exploration) step(c client) (got answer, want int) {
	verb := []string{"apply", "apply", "apply", "force", "put", "put", "patch", "scale"}[e.IntN(8)]
	subresource := map[bool]string{true: "/status"}[verb != "scale" && e.IntN(5) == 0]
	applies, s, mutate := verb == "apply" || verb == "force", newStatement(), func() {}
	e.drawSlots(s, c.version, subresource != "", applies)
	switch {
	case verb == "scale":
		s.values = map[string]any{"count": e.IntN(3)}
	case subresource == "" && applies:
		e.drawAppliedLists(s, c.version)
	case subresource == "":
		e.drawListEdits(s, c.version)
	}
	if e.mutator != nil && subresource == "" && verb != "scale" {
		mutate = e.planMutation(c)
	}
	e.history = append(e.history, fmt.Sprintf("%s at %s: %s%s %s %s", c.manager, c.version, verb, subresource, asJSON(s.values), asJSON(s.order)))
	switch verb {
	case "scale":
		got = c.put("/scale", scale(s.values["count"].(int)))
	case "put":
		got = c.put(subresource, e.render(c.read().withAnnotation(e.resource.Group+"/carried-spec", "stale"), c.version, s))
	case "patch":
		target := e.render(c.read(), c.version, s).withAnnotation(e.resource.Group+"/carried-status", "stale")
		got = c.patch(subresource, jsonPatch, []object{
			{"op": "add", "path": "/metadata/annotations", "value": target.get("metadata.annotations")},
			{"op": "add", "path": "/spec", "value": target["spec"]}, {"op": "add", "path": "/status", "value": target["status"]}})
	default:
		got = c.patch(fmt.Sprintf("%s?fieldManager=%s&force=%t", subresource, c.manager, verb == "force"), applyPatch, e.render(e.bare(c.version), c.version, s))
	}
	if !applies {
		e.update(c.version, s)
	} else if !e.apply(c.manager+subresource, c.version, s, verb == "force") {
		return got, http.StatusConflict
	}
	mutate()
	return got, http.StatusOK
}

// difference compares the server's object with the model.
func (e *exploration) difference(c client) string {
	for _, version := range e.checkedAt {
		got := c.at(version).read().content().without(e.unmodelled...)
		maps.DeleteFunc(got.child("metadata.annotations"), func(key string, _ any) bool { return strings.HasPrefix(key, e.resource.Group) })
		want := e.render(e.bare(version), version, e.statement)
		if diff := cmp.Diff(plain(withoutEmptyParents(want)), plain(withoutEmptyParents(got))); diff != "" {
			return "at " + version + " (-want +got):\n" + diff
		}
	}
	return ""
}

// explore runs one random sequence of writes, and returns how the server left the model.
func explore(c client, k modelKind, hooks *mutator, seed int) error {
	e := exploration{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), mutator: hooks,
		model: model{modelKind: k, statement: newStatement(), owners: map[string]map[string]bool{}}}
	initial := newStatement()
	for name, s := range k.slots {
		if e.values[name] = s.defaults[v1]; s.required {
			initial.values[name] = s.values[0]
		}
	}
	c.at(v1).as("founder").apply("", k.render(k.bare(v1), v1, initial)).ok()
	e.apply("founder", v1, initial, false)
	for range modelSteps {
		got, want := e.step(c.at(k.versions[e.IntN(len(k.versions))]).as(fmt.Sprint("manager-", e.IntN(3))))
		if diff := e.difference(c); got.code != want || diff != "" {
			return fmt.Errorf("seed %d, stored at %s:\n%s\nwant %d, got %d %s\n%s", seed, c.storage, strings.Join(e.history, "\n"), want, got.code, got.body.text("message"), diff)
		}
	}
	return nil
}

const modelSteps = 40

var modelSeeds = flag.Int("model-seeds", 12, "the number of sequences for each kind in the model test")

func TestRandomWritesFollowTheModel(t *testing.T) {
	for _, k := range []modelKind{poolModel(), pipelineModel()} {
		for i, storage := range k.versions {
			t.Run(k.name+" stored at "+storage, func(t *testing.T) {
				t.Parallel()
				c, hooks := startWithMutator(t, k, storage)
				for seed := i; seed < *modelSeeds; seed += len(k.versions) {
					if err := explore(c.in(t), k, hooks, seed); err != nil {
						t.Fatal(err)
					}
				}
			})
		}
	}
}

func TestTheModelCatchesALossyConverter(t *testing.T) {
	lossy := pooltest.API()
	lossy.AddToScheme = func(scheme *runtime.Scheme) error {
		if err := install.AddToScheme(scheme); err != nil {
			return err
		}
		return scheme.AddConversionFunc((*beta.WorkerPool)(nil), (*workloads.WorkerPool)(nil), func(in, out any, s conversion.Scope) error {
			hub := out.(*workloads.WorkerPool)
			err := beta.Convert_v1beta1_WorkerPool_To_workloads_WorkerPool(in.(*beta.WorkerPool), hub, s)
			if hub.Spec.Autoscaling != nil {
				hub.Spec.Autoscaling.ScaleDownStabilizationSeconds = nil
			}
			return err
		})
	}
	c := start(t, v1)
	c.server.SetAPI(lossy)
	c = c.restart(v1)
	for seed := range *modelSeeds {
		if err := explore(c.in(t), poolModel(), nil, seed); err != nil {
			contains(t, err.Error(), "scaleDownStabilizationSeconds")
			return
		}
	}
	t.Fatal("a converter that drops a hidden field went unnoticed")
}
