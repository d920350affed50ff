package write_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

const (
	containers = "template: {containers: [{name: a, image: a}, {name: b, image: b}]}"
	metrics    = "metrics: [{resource: cpu, averageUtilization: 70}, {resource: cpu, averageUtilization: 30}]"
)

var (
	fullPool = op{do: "create v1", body: "spec: {replicas: 3, " + containers + ", autoscaling: {maxReplicas: 9, scaleDownStabilizationSeconds: 60, " + metrics + "}}"}
	onePool  = op{do: "create v1", body: "spec: {template: {containers: [{name: a, image: a}]}}"}
	lamp     = op{do: "create v1", body: "spec: {room: hall, bulbs: 2, watts: 60}"}
)

type shows = map[string]string

type table map[string][]op

func (cases table) run(t *testing.T, k *kind.Kind) {
	for name, ops := range cases {
		t.Run(name, func(t *testing.T) { run(t, k, ops...) })
	}
}

func TestEditView(t *testing.T) {
	table{
		"a count":          {fullPool, {do: "patch v1alpha1/scale", body: "spec: {replicas: 5}", shows: shows{"v1": "spec: {replicas: 5, " + containers + "}"}}},
		"an applied count": {fullPool, {do: "apply v1beta1/scale", body: "spec: {replicas: 0}", shows: shows{"v1alpha1": "spec: {size: 0}"}}},
		"an apply that names the fields that the server keeps": {{
			do: "apply v1alpha1", body: "metadata: {generation: 7, deletionTimestamp: '2030-01-01T00:00:00Z'}, spec: {image: a}",
			shows: shows{"v1": "metadata: {generation: 1, deletionTimestamp: null, name: it, namespace: ns}"},
		}},
		"another namespace": {{do: "apply v1alpha1", body: "metadata: {namespace: other}, spec: {image: a}", fails: "400 | namespace"}},
	}.run(t, pools())
	table{
		"a count that the object lacks": {
			{do: "create v1", body: "spec: {room: hall}"},
			{do: "patch v1/scale", body: "metadata: {}", fails: "400 | .spec.bulbs"},
			{do: "patch v1/scale", body: "spec: {replicas: 4}", shows: shows{"v1beta1": "spec: {count: 4}"}},
		},
	}.run(t, lamps())
}

func TestCheckPreconditions(t *testing.T) {
	table{
		"a stale write hears that first": {fullPool, {do: "patch v1", body: "metadata: {resourceVersion: '9'}, spec: {replicas: -1}", fails: "409 | has been modified"}},
		"another uid":                    {fullPool, {do: "patch v1/scale", body: "metadata: {uid: other}", fails: "409 | uid other"}},
		"a uid on create":                {{do: "apply v1alpha1", body: "metadata: {uid: gone}, spec: {image: a}", fails: "409 | uid gone"}},
		"a revision on create":           {{do: "create v1alpha1", body: "metadata: {resourceVersion: '1'}, spec: {image: a}", fails: "400 | remove it"}},
		"no revision":                    {fullPool, {do: "patch v1", body: "metadata: {resourceVersion: null}, spec: {replicas: 4}", shows: shows{"v1": "spec: {replicas: 4}"}}},
	}.run(t, pools())
	table{
		"a CRD needs a revision, but not at /scale": {
			lamp,
			{do: "patch v1", body: "metadata: {resourceVersion: null}", fails: "422 | must be specified for an update"},
			{do: "patch v1/scale", body: "metadata: {resourceVersion: null}, spec: {replicas: 3}", shows: shows{"v1": "spec: {bulbs: 3}"}},
		},
	}.run(t, lamps())
}

func TestRestoreHiddenFields(t *testing.T) {
	table{
		"without the carrier": {fullPool, {
			do: "patch v1alpha1", body: "metadata: {annotations: null}, spec: {size: 4}",
			shows: shows{"v1": "metadata: {generation: 2}, spec: {replicas: 4, " + containers + ", autoscaling: {" + metrics + "}}"},
		}},
		"a parent takes its hidden children": {fullPool, {
			do: "patch v1beta1", body: "spec: {autoscaling: null}", warns: "also removes spec.autoscaling.scaleDownStabilizationSeconds",
			shows: shows{"v1": "spec: {autoscaling: null}"},
		}},
		"a hidden value would take its place": {fullPool, {
			do: "patch v1alpha1", body: "spec: {targetCPUUtilizationPercentage: null}", fails: "422 | would take its place | at v1 or v1beta1",
		}},
		"each write keeps to its part": {
			{do: "create v1alpha1", body: "spec: {image: a}, status: {size: 9}", shows: shows{"v1": "status: {replicas: null}"}},
			{do: "patch v1/status", body: "metadata: {labels: {a: b}}, spec: {replicas: 7}, status: {replicas: 2, updatedReplicas: 1}",
				shows: shows{"v1": "metadata: {labels: null, generation: 1}, spec: {replicas: 1}, status: {replicas: 2}"}},
			{do: "patch v1alpha1", body: "status: null", shows: shows{"v1": "status: {replicas: 2, updatedReplicas: 1}"}},
		},
		"a malformed carrier": {{do: "create v1beta1", body: "metadata: {annotations: {workloads.strata.dev/carried-spec: '{'}}", fails: "400 | remove the annotation"}},
	}.run(t, pools())
	table{
		"no version is the richest": {
			lamp,
			{do: "patch v1beta1", body: "metadata: {annotations: null}, spec: {shade: red, timer: 10m}", shows: shows{"v1": "spec: {watts: 60, timerSeconds: 600, shade: null}"}},
			{do: "patch v1", body: "metadata: {annotations: null}, spec: {watts: 40}", shows: shows{"v1beta1": "metadata: {generation: 3}, spec: {shade: red, timer: 10m}"}},
		},
		"status is an ordinary field where there is no /status": {
			{do: "create v1", body: "spec: {room: hall}, status: {lit: 5}", shows: shows{"v1": "status: {lit: null, phase: Dark}"}},
			{do: "patch v1/status", body: "status: {lit: 1}", shows: shows{"v1beta1": "metadata: {generation: 1}, status: {lit: 1}"}},
			{do: "patch v1beta1", body: "status: {lit: 2}", shows: shows{"v1": "metadata: {generation: 2}, status: {lit: 2, phase: Dark}"}},
		},
		"a parent in the status takes its hidden children": {
			lamp,
			{do: "patch v1beta1", body: "status: {fault: {code: 1, detail: smoke}}"},
			{do: "patch v1/status", body: "metadata: {annotations: null}, status: {fault: {code: 2}}", shows: shows{"v1beta1": "status: {fault: {detail: smoke}}"}},
			{do: "patch v1/scale", body: "spec: {replicas: 3}"},
			{do: "patch v1/status", body: "status: {fault: null}", warns: "also removes status.fault.detail", shows: shows{"v1beta1": "status: {fault: null}"}},
		},
		"a conversion that fails": {lamp, {
			do: "patch v1beta1", body: "spec: {timer: soon}", warns: "spec.timer", shows: shows{"v1beta1": "spec: {timer: soon}", "v1": "spec: {timerSeconds: null}"},
		}, {do: "patch v1beta1", body: "spec: {count: 3}"}},
	}.run(t, lamps())
}

// withConversion returns WorkerPool with a check or an edit after its conversion from v1beta1.
func withConversion(after func(*workloads.WorkerPool) error) *kind.Kind {
	return poolsWith(func(s *runtime.Scheme) error {
		return s.AddConversionFunc((*v1beta1.WorkerPool)(nil), (*workloads.WorkerPool)(nil), func(in, out any, scope conversion.Scope) error {
			hub := out.(*workloads.WorkerPool)
			return errors.Join(v1beta1.Convert_v1beta1_WorkerPool_To_workloads_WorkerPool(in.(*v1beta1.WorkerPool), hub, scope), after(hub))
		})
	})
}

func TestAConvertersRefusalNamesItsField(t *testing.T) {
	k := withConversion(func(hub *workloads.WorkerPool) error {
		switch hub.Spec.Replicas {
		case 13:
			return field.Invalid(field.NewPath("spec", "replicas"), 13, "is unlucky")
		case 14:
			return errors.New("not that either")
		}
		return nil
	})
	const container = "container: {name: a, image: a}"
	runStoredAt(t, k, "v1",
		op{do: "create v1beta1", body: "spec: {replicas: 13, " + container + "}", fails: "422 | spec.replicas: Invalid value: 13: is unlucky"},
		onePool,
		op{do: "patch v1beta1", body: "spec: {replicas: 13}", fails: "422 | spec.replicas: Invalid value: 13"},
		op{do: "apply v1beta1", body: "spec: {replicas: 13, " + container + "}", fails: "422 | spec.replicas: Invalid value: 13"},
		op{do: "patch v1", body: "spec: {replicas: 2}", hooks: []string{"v1beta1: spec: {replicas: 13}"}, fails: "422 | spec.replicas: Invalid value: 13"},
		op{do: "patch v1beta1", body: "spec: {replicas: 14}", fails: "422 | not that either"})
}

func TestRefuseBulk(t *testing.T) {
	var labels []string
	for i := range 300 {
		labels = append(labels, fmt.Sprintf("'%d!': a", i))
	}
	runStoredAt(t, pools(), "v1", onePool,
		op{do: "patch v1", body: "metadata: {labels: {" + strings.Join(labels, ", ") + "}}", fails: "422 | 100 more errors are not listed"},
		op{do: "patch v1alpha1", body: "spec: {image: " + strings.Repeat("a", 1<<20) + "}", fails: "413 | the limit is 1 MiB"})
}

func TestMutate(t *testing.T) {
	const image = "v1: spec: {template: {containers: [{name: a, image: filled}]}}"
	filled := shows{"v1alpha1": "spec: {image: filled}"}
	table{
		"it fills in what v1 lacks":       {{do: "create v1", body: "spec: {template: {containers: [{name: a}]}}", hooks: []string{image}, shows: filled}},
		"it fills in what v1beta1 lacks":  {{do: "create v1beta1", body: "spec: {container: {name: a}}", hooks: []string{image}, shows: filled}},
		"it fills in what v1alpha1 lacks": {{do: "apply v1alpha1", body: "spec: {size: 1}", hooks: []string{image}, shows: filled}},
		"it fills in something else": {{
			do: "create v1alpha1", body: "spec: {minSize: 3}", hooks: []string{image}, fails: "422 | spec.minSize | no meaning without spec.maxSize",
		}},
		"a fault that it was given is not its own": {{
			do: "create v1", body: "spec: {template: {containers: [{name: a}]}}", hooks: []string{"v1beta1: spec: {replicas: 2}", image}, shows: shows{"v1": "spec: {replicas: 2}"},
		}},
		"it drops the annotations": {{
			do: fullPool.do, body: fullPool.body, hooks: []string{"v1alpha1: metadata: {annotations: null}, spec: {size: 8}"},
			shows: shows{"v1": "spec: {replicas: 8, " + containers + "}"},
		}},
		"it removes a parent": {{
			do: fullPool.do, body: fullPool.body, hooks: []string{"v1alpha1: spec: {maxSize: null}"},
			warns: "this write at v1alpha1 also removes | scaleDownStabilizationSeconds | the hook",
		}},
		"its edit would not read back": {
			fullPool,
			{do: "patch v1", body: "spec: {replicas: 4}", hooks: []string{"v1alpha1: spec: {targetCPUUtilizationPercentage: null}"}, fails: "422 | would take its place | the hook"},
			{do: "patch v1", body: "spec: {autoscaling: null}", hooks: []string{"v1alpha1: spec: {targetCPUUtilizationPercentage: 50}"}, fails: "422 | without spec.maxSize | the hook"},
		},
		"the next one mends it": {onePool, {
			do: "patch v1", body: "spec: {replicas: 4}", hooks: []string{"v1alpha1: spec: {targetCPUUtilizationPercentage: 50}", "v1alpha1: spec: {maxSize: 5}"},
			shows: shows{"v1": "spec: {autoscaling: {maxReplicas: 5, metrics: [{resource: cpu, averageUtilization: 50}]}}"},
		}},
		"it repeats an owner": {onePool, {
			do: "patch v1", body: "spec: {replicas: 4}", warns: "duplicate UID(s): u",
			hooks: []string{"v1: metadata: {ownerReferences: [&o {apiVersion: v1, kind: Pod, name: p, uid: u}, *o]}"},
			shows: shows{"v1": "metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u}]}"},
		}},
		"it keeps to the write's part": {
			onePool,
			{do: "patch v1", body: "spec: {replicas: 4}", hooks: []string{"v1: status: {replicas: 4}"}, shows: shows{"v1": "status: {replicas: null}"}},
			{do: "patch v1/status", body: "status: {replicas: 2}", hooks: []string{"v1alpha1: spec: {size: 9}, status: {size: 3}"}, shows: shows{"v1": "spec: {replicas: 4}, status: {replicas: 3}"}},
			{do: "patch v1alpha1/scale", body: "spec: {replicas: 50}", hooks: []string{"v1alpha1: spec: {replicas: 6}"}, shows: shows{"v1": "spec: {replicas: 6}"}},
		},
	}.run(t, pools())
	table{
		"its edit is judged by its own version": {
			lamp,
			{do: "patch v1", body: "spec: {bulbs: 3}", hooks: []string{"v1beta1: spec: {shade: crimson}"}, fails: "422 | spec.shade | at v1beta1"},
			{do: "patch v1", body: "spec: {bulbs: 3}", hooks: []string{"v1beta1: spec: {shade: red}"}, shows: shows{"v1beta1": "spec: {shade: red, count: 3}", "v1": "spec: {watts: 60}"}},
		},
	}.run(t, lamps())
}

func TestValidate(t *testing.T) {
	table{
		"in the write's version": {
			{do: "create v1alpha1", body: "spec: {size: -1, image: a}", fails: "422 | spec.size"},
			onePool,
			{do: "patch v1alpha1/scale", body: "spec: {replicas: 10001}", fails: "422 | spec.replicas"},
			{do: "patch v1alpha1/status", body: "status: {size: -1}", fails: "422 | status.size"},
		},
		"a clash with a hidden field":  {fullPool, {do: "patch v1beta1", body: "spec: {container: {name: b}}", fails: "422 | spec.container.name | does not show"}},
		"a write that changes nothing": {fullPool, {do: "patch v1alpha1", body: "metadata: {generation: 9}", shows: shows{"v1": "metadata: {generation: 1}"}}},
	}.run(t, pools())
	const carried = `metadata: {annotations: {example.com/carried-spec: '{"format":2,"versions":{"v1":{".spec":{".watts":{"hidden":%d}}}}}'}}, spec: {room: hall}`
	table{
		"by the write's own schema": {
			{do: "create v1", body: "spec: {room: hall, bulbs: 10}", fails: "422 | spec.bulbs"},
			{do: "create v1", body: "spec: {room: 1}", fails: "422 | spec.room | must be of type string"},
			{do: "create v1beta1", body: "spec: {count: 10}", shows: shows{"v1": "spec: {bulbs: 10}"}},
		},
		"never for a fault that the view had": {
			{do: "create v1beta1", body: "spec: {count: 10}"},
			{do: "patch v1", body: "spec: {watts: 40}", shows: shows{"v1": "spec: {watts: 40, bulbs: 10, room: null}"}},
			{do: "patch v1", body: "spec: {bulbs: 11}", fails: "422 | spec.bulbs"},
			{do: "patch v1", body: "spec: {watts: 13}", fails: "422 | unlucky"},
		},
		"a carrier by the version that shows it": {
			{do: "create v1beta1", body: fmt.Sprintf(carried, 101), fails: "422 | carried-spec | at v1 | spec.watts"},
			{do: "create v1beta1", body: fmt.Sprintf(carried, 100), shows: shows{"v1": "spec: {watts: 100}"}},
		},
	}.run(t, lamps())
}

func TestAnItemWithoutItsKeyStopsNoApply(t *testing.T) {
	for _, scenes := range []string{"scenes: [{level: 1}]", "scenes: [{level: 1}, {level: 2}]"} {
		run(t, lamps(),
			op{do: "create v1", body: "spec: {room: a}"},
			op{do: "patch v1beta1", body: "spec: {" + scenes + "}"},
			op{do: "apply v1", body: "spec: {watts: 5}", shows: shows{"v1beta1": "spec: {" + scenes + "}", "v1": "spec: {watts: 5}"}},
			op{do: "apply v1", body: "spec: {watts: 5, scenes: [{name: b, level: 3}]}", shows: shows{"v1": "spec: {" + strings.Replace(scenes, "]", ", {name: b, level: 3}]", 1) + "}"}})
	}
	run(t, lamps(), op{do: "apply v1", body: "spec: {room: a, scenes: [{level: 1}]}", fails: "422 | spec.scenes[0].name: Required"})
}

func TestProveStorable(t *testing.T) {
	lossy := withConversion(func(hub *workloads.WorkerPool) error {
		hub.Spec.Template.Labels = nil
		return nil
	})
	runStoredAt(t, lossy, "v1beta1", onePool,
		op{do: "patch v1", body: "spec: {template: {labels: {a: b}}}", fails: "422 | spec.template.labels.a | would be lost | v1beta1"})
	runStoredAt(t, lossy, "v1", onePool, op{do: "patch v1", body: "spec: {template: {labels: {a: b}}}"})

	const condition = "status: {conditions: [{type: A, status: 'True', reason: A, message: '', lastTransitionTime: '%s'}]}"
	run(t, pools(), onePool,
		op{do: "patch v1/status", body: fmt.Sprintf(condition, "9999-12-31T23:59:59-10:00"), fails: "400 | could not be read back"},
		op{do: "patch v1/status", body: fmt.Sprintf(condition, "2030-01-01T00:00:00.5Z"), shows: shows{"v1": fmt.Sprintf(condition, "2030-01-01T00:00:00Z")}})
}

// The endpoint tries a create again with the same view if its name is taken.
func TestEachAttemptDrawsANameBeforeItConverts(t *testing.T) {
	var converted string
	k := withConversion(func(hub *workloads.WorkerPool) error {
		converted = hub.Name
		return nil
	})
	s := &scenario{t: t, kind: k, writer: must(write.NewWriter(k, "v1", func(string) bool { return true }))}
	view := must(s.patched(nil, "v1beta1", "metadata: {name: null, generateName: it-}, spec: {container: {name: a, image: a}}"))
	request := s.request(op{do: "create v1beta1"})
	request.Name, request.Edit = "", func(kind.Object) (kind.Object, error) { return view, nil }
	names := map[string]bool{}
	for range 3 {
		name := must(s.writer.Run(t.Context(), request, nil)).ReadBack.GetName()
		if names[name] = true; converted != name {
			t.Errorf("%s was converted as %q", name, converted)
		}
	}
	if len(names) == 1 {
		t.Errorf("each attempt has the name %v", names)
	}
}

func TestAdmitSeesTheFinishedObject(t *testing.T) {
	s := &scenario{t: t, kind: pools(), writer: must(write.NewWriter(pools(), "v1", func(string) bool { return true }))}
	request := s.request(op{do: "create v1alpha1", body: "metadata: {name: null, generateName: it-}, spec: {image: a}", hooks: []string{"v1: spec: {replicas: 8}"}})
	request.Name = ""
	request.Admit = func(_ context.Context, obj, old kind.Object) error {
		return fmt.Errorf("saw %.3s, %d characters, %d workers, uid %t, old %v", obj.GetName(), len(obj.GetName()), obj.(*workloads.WorkerPool).Spec.Replicas, obj.GetUID() != "", old)
	}
	_, err := s.writer.Run(t.Context(), request, nil)
	s.says("the create", fmt.Sprint(err), "saw it-, 8 characters, 8 workers, uid true, old <nil>")
}
