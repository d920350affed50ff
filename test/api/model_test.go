package api

import (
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

// The model knows nothing of conversion. It holds a value and a set of owners for
// each slot, and a table says where each version shows a slot, if it does.
type slot struct {
	paths    map[string]string
	values   []any
	defaults map[string]any
	// required slots belong to the founder, who never gives them up.
	required bool
}

func everywhere(v1Path, betaPath, alphaPath string) map[string]string {
	paths := map[string]string{v1: v1Path, v1beta1: betaPath, v1alpha1: alphaPath}
	maps.DeleteFunc(paths, func(_, path string) bool { return path == "" })
	return paths
}

const first = "spec.template.containers.0."

var slots = map[string]slot{
	"count":    {paths: everywhere("spec.replicas", "spec.replicas", "spec.size"), values: []any{0, 1, 7}, defaults: map[string]any{v1: 1, v1beta1: 1, v1alpha1: 1}},
	"strategy": {paths: everywhere("spec.strategy", "spec.strategy", "spec.strategy"), values: []any{"Recreate", "RollingUpdate"}, defaults: map[string]any{v1: "RollingUpdate", v1beta1: "RollingUpdate", v1alpha1: "Recreate"}},
	"image":    {paths: everywhere(first+"image", "spec.container.image", "spec.image"), values: []any{"a", "b"}, required: true},
	"max":      {paths: everywhere("spec.autoscaling.maxReplicas", "spec.autoscaling.maxReplicas", "spec.maxSize"), values: []any{5, 6}, required: true},
	"min":      {paths: everywhere("spec.autoscaling.minReplicas", "spec.autoscaling.minReplicas", "spec.minSize"), values: []any{1, 2}, defaults: map[string]any{v1: 1, v1beta1: 1, v1alpha1: 1}},
	"command":  {paths: everywhere(first+"command", "spec.container.command", "spec.command"), values: []any{[]string{"x"}, []string{"y", "x"}}},
	"cpu":      {paths: everywhere(first+"resources.requests.cpu", "spec.container.resources.requests.cpu", "spec.cpu"), values: []any{"0", "500m"}},
	"memory":   {paths: everywhere(first+"resources.requests.memory", "spec.container.resources.requests.memory", "spec.memory"), values: []any{"1Mi", "2Mi"}},
	"limit":    {paths: everywhere(first+"resources.limits.cpu", "spec.container.resources.limits.cpu", ""), values: []any{"1", "2"}},
	"tier":     {paths: everywhere("spec.template.labels.tier", "spec.podLabels.tier", ""), values: []any{"a", "b"}},
	"window":   {paths: everywhere("spec.autoscaling.scaleDownStabilizationSeconds", "", ""), values: []any{0, 60}},
	"sidecar":  {paths: everywhere("spec.template.containers.1.command", "", ""), values: []any{[]string{"s"}, []string{"t"}}},
	"note":     {paths: everywhere("metadata.annotations.note", "metadata.annotations.note", "metadata.annotations.note"), values: []any{"a", "b"}},
	"ready":    {paths: everywhere("status.readyReplicas", "status.readyReplicas", "status.readySize"), values: []any{1, 2}},
	"updated":  {paths: everywhere("status.updatedReplicas", "", ""), values: []any{1, 2}},
}

func (s slot) inStatus() bool { return strings.HasPrefix(s.paths[v1], "status") }

type model struct {
	values map[string]any
	owners map[string]map[string]bool
}

// skeleton holds the keys that the slots lie under.
func skeleton(version string) object {
	return pool(version, map[string]string{
		v1:      "spec: {template: {containers: [{name: worker}, {name: side, image: s}]}}",
		v1beta1: "spec: {container: {name: worker}}",
	}[version])
}

func render(base object, version string, values map[string]any) object {
	for name, value := range values {
		base = base.with(slots[name].paths[version], value)
	}
	return base
}

// write gives slots new values, nil among them, and their ownership to owner.
func (m *model) write(owner, version string, values map[string]any) {
	for name, value := range values {
		if value == nil {
			value = slots[name].defaults[version]
		}
		if asJSON(value) == asJSON(m.values[name]) {
			continue
		}
		m.values[name], m.owners[name] = value, map[string]bool{}
		if value != nil && owner != "" {
			m.owners[name][owner] = true
		}
	}
}

// apply reports whether the apply goes through.
func (m *model) apply(owner, version string, values map[string]any, force bool) bool {
	for name, value := range values {
		others := len(m.owners[name])
		if m.owners[name][owner] {
			others--
		}
		if others > 0 && asJSON(value) != asJSON(m.values[name]) && !force {
			return false
		}
	}
	m.write(owner, version, values)
	for name := range slots {
		if _, claimed := values[name]; claimed {
			m.owners[name][owner] = true
		} else if m.owners[name][owner] {
			if delete(m.owners[name], owner); len(m.owners[name]) == 0 {
				m.write("", version, map[string]any{name: nil})
			}
		}
	}
	return true
}

// explore runs one random sequence of writes, and returns how the server left the model.
func explore(c client, seed uint64, steps int) error {
	random := rand.New(rand.NewPCG(seed, 0))
	m := model{values: map[string]any{}, owners: map[string]map[string]bool{}}
	initial := map[string]any{}
	for name, s := range slots {
		if m.owners[name] = map[string]bool{}; s.required {
			initial[name] = s.values[0]
		}
		m.values[name] = s.defaults[v1]
	}
	c.at(v1).as("founder").apply("", render(skeleton(v1), v1, initial)).ok()
	m.apply("founder", v1, initial, false)

	var history []string
	for range steps {
		c := c.at(versions[random.IntN(3)]).as(fmt.Sprint("manager-", random.IntN(3)))
		verb := []string{"apply", "apply", "apply", "force", "put", "patch", "scale"}[random.IntN(7)]
		subresource := map[bool]string{true: "/status"}[verb != "scale" && random.IntN(5) == 0]
		applies := verb == "apply" || verb == "force"
		values := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(slots)) {
			s := slots[name]
			if s.paths[c.version] == "" || s.inStatus() != (subresource != "") || random.IntN(3) > 0 {
				continue
			}
			if s.required {
				// The founder would lose them to a change; appliers may share them.
				values[name] = m.values[name]
			} else if values[name] = s.values[random.IntN(len(s.values))]; !applies && random.IntN(4) == 0 {
				values[name] = nil
			}
		}
		owner, wanted := c.manager+subresource, http.StatusOK
		var got answer
		switch verb {
		case "scale":
			values = map[string]any{"count": random.IntN(3)}
			got = c.put("/scale", scale(values["count"].(int)))
		case "put":
			got = c.put(subresource, render(c.read().withAnnotation(carriedSpec, "stale"), c.version, values))
		case "patch":
			target := render(c.read(), c.version, values).withAnnotation(carriedStatus, "stale")
			got = c.patch(subresource, jsonPatch, []object{
				{"op": "add", "path": "/metadata/annotations", "value": target.get("metadata.annotations")},
				{"op": "add", "path": "/spec", "value": target["spec"]}, {"op": "add", "path": "/status", "value": target["status"]}})
		default:
			got = c.patch(fmt.Sprintf("%s?fieldManager=%s&force=%t", subresource, c.manager, verb == "force"), applyPatch, render(skeleton(c.version), c.version, values))
		}
		if !applies {
			m.write("an update", c.version, values)
		} else if !m.apply(owner, c.version, values, verb == "force") {
			wanted = http.StatusConflict
		}
		history = append(history, fmt.Sprintf("%s at %s: %s%s %s", c.manager, c.version, verb, subresource, asJSON(values)))
		want := render(skeleton(v1).with("status", object{}), v1, m.values)
		if diff := cmp.Diff(want, c.at(v1).read().content()); got.code != wanted || diff != "" {
			return fmt.Errorf("seed %d, stored at %s:\n%s\nwant %d, got %d %s\n(-want +got)\n%s", seed, c.storage, strings.Join(history, "\n"), wanted, got.code, got.body.text("message"), diff)
		}
	}
	return nil
}

const modelSeeds, modelSteps = 18, 40

func TestRandomWritesFollowTheModel(t *testing.T) {
	underEachStorage(t, cases{"sequences": func(c client) {
		for seed := slices.Index(versions, c.storage); seed < modelSeeds; seed += len(versions) {
			if err := explore(c.in(c.t), uint64(seed), modelSteps); err != nil {
				c.t.Error(err)
			}
		}
	}})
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
	for seed := range modelSeeds {
		if err := explore(c.in(t), uint64(seed), modelSteps); err != nil {
			contains(t, err.Error(), "scaleDownStabilizationSeconds")
			return
		}
	}
	t.Fatal("a converter that drops a hidden field went unnoticed")
}
