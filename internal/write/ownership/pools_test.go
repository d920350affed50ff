package ownership_test

import (
	"strings"
	"testing"
)

// worker returns a v1 spec whose only container has the given fields beside its name.
func worker(fields string) string {
	return "spec: {template: {containers: [{name: worker, " + fields + "}]}}"
}

// pool is worker with v1's defaults.
func pool(fields string) map[string]string {
	return map[string]string{v1: "spec: {replicas: 1, strategy: RollingUpdate, template: {containers: [{name: worker, " + fields + "}]}}"}
}

// inWorker returns the paths of the first container, and of the given fields in it.
func inWorker(fields string) string {
	const item = "spec.template.containers[name=worker]"
	return item + " " + item + "." + strings.Join(strings.Fields("name "+fields), " "+item+".")
}

const (
	twoContainers = `spec: {template: {containers: [{name: render, image: a}, {name: logs, image: a}]},
		autoscaling: {maxReplicas: 5, scaleDownStabilizationSeconds: 60, metrics: [{resource: cpu, averageUtilization: 70}, {resource: memory, averageValue: 1Gi}]}}`
	ready = "type: Ready, status: 'True', reason: Fine, message: '', lastTransitionTime: '2026-01-02T03:04:05Z'"
)

func TestPruningAcrossVersions(t *testing.T) {
	runScenarios(t, workerPools(), map[string]scenario{
		"a value is dropped while its item moves": {
			steps: []step{
				apply("a", v1beta1, "spec: {container: {name: worker, image: a, env: [{name: X, value: old}]}}"),
				apply("a", v1, worker("image: a, env: [{name: X}]")),
			},
			want:   pool("image: a, env: [{name: X}]"),
			owners: map[string]string{"a Apply v1": inWorker("image env[name=X] env[name=X].name")},
		},
		"a value is dropped while a map entry becomes an item": {
			steps: []step{
				apply("a", v1alpha1, "spec: {image: a, strategy: Recreate, env: {X: old}}"),
				apply("a", v1, worker("image: a, env: [{name: X}]")),
			},
			want: pool("image: a, env: [{name: X}]"),
		},
		"a condition drops its generation while moving": {
			steps: []step{
				apply("a", v1alpha1, "spec: {image: a}"),
				apply("b/status", v1alpha1, "status: {conditions: [{observedGeneration: 1, "+ready+"}]}"),
				apply("b/status", v1, "status: {conditions: [{"+ready+"}]}"),
			},
			want: map[string]string{v1alpha1: "spec: {size: 1, strategy: Recreate, image: a}, status: {conditions: [{" + ready + "}]}"},
		},
		"sharing an item does not hold its value": {
			steps: []step{
				apply("a", v1beta1, "spec: {container: {name: worker, image: a, env: [{name: X, value: old}, {name: Z, value: old}]}}"),
				apply("b", v1, worker("env: [{name: X}]")),
				apply("a", v1beta1, "spec: {container: {name: worker, image: a}}"),
			},
			want: pool("image: a, env: [{name: X}]"),
			owners: map[string]string{
				"a Apply v1beta1": "spec.container.name spec.container.image",
				"b Apply v1":      inWorker("env[name=X] env[name=X].name"),
			},
		},
		"nor the value of a map entry": {
			steps: []step{
				apply("a", v1alpha1, "spec: {image: a, strategy: RollingUpdate, env: {X: old}}"),
				apply("b", v1, worker("env: [{name: X}]")),
				apply("a", v1alpha1, "spec: {image: a, strategy: RollingUpdate}"),
			},
			want: pool("image: a, env: [{name: X}]"),
		},
		"an edit at another version does not hold an item that it could have owned": {
			steps: []step{
				apply("a", v1, worker("image: a, env: [{name: X, value: old}]")),
				patch("b", v1beta1, "spec: {container: {env: [{name: X, value: new}]}}"),
				apply("a", v1, worker("image: a")),
			},
			want:   pool("image: a"),
			owners: map[string]string{"a Apply v1": inWorker("image")},
		},
		"an edit holds an item that its version lacks": {
			steps: []step{
				apply("a", v1, worker("image: a")),
				patch("b", v1alpha1, "spec: {image: b}"),
				apply("a", v1, "spec: {template: {containers: [{name: other, image: b}]}}").warns(`does not prune spec.template.containers[name="worker"]`),
			},
			want: map[string]string{v1: "spec: {replicas: 1, strategy: RollingUpdate, template: {containers: [{name: worker, image: b}, {name: other, image: b}]}}"},
		},
		"a shared zero and a shared default stay": {
			steps: []step{
				apply("a", v1alpha1, "spec: {size: 0, strategy: RollingUpdate, image: a}"),
				apply("b", v1, "spec: {replicas: 0, strategy: RollingUpdate}"),
				apply("a", v1alpha1, "spec: {image: a}"),
			},
			want: map[string]string{v1alpha1: "spec: {size: 0, strategy: RollingUpdate, image: a}"},
		},
		"a pruned field gets the default of the applied version": {
			steps: []step{
				apply("a", v1, "spec: {replicas: 3, strategy: RollingUpdate, template: {containers: [{name: worker, image: a}]}}"),
				apply("a", v1alpha1, "spec: {image: a}"),
			},
			want: map[string]string{v1alpha1: "spec: {size: 1, strategy: Recreate, image: a}"},
		},
		"hidden limits are given up with a warning": {
			steps: []step{
				apply("a", v1, worker("image: a, resources: {limits: {cpu: '2'}}")),
				apply("a", v1alpha1, "spec: {image: a, cpu: '1'}").warns(`omits of spec.template.containers[name="worker"].resources.limits`),
			},
			want: pool("image: a, resources: {requests: {cpu: '1'}}"),
		},
		"a move keeps the container that it shows, beside its twin": {
			steps: []step{
				apply("a", v1, twoContainers),
				apply("a", v1alpha1, "spec: {image: a, maxSize: 5, targetCPUUtilizationPercentage: 70}").
					warns(`containers[name="logs"]`, "scaleDownStabilizationSeconds", "spec.autoscaling.metrics"),
			},
			want: map[string]string{v1: `spec: {replicas: 1, strategy: RollingUpdate, template: {containers: [{name: render, image: a}]},
				autoscaling: {minReplicas: 1, maxReplicas: 5, metrics: [{resource: cpu, averageUtilization: 70}]}}`},
		},
		"a move keeps another manager's hidden field": {
			steps: []step{
				apply("a", v1alpha1, "spec: {image: a, maxSize: 5}"),
				apply("b", v1, "spec: {autoscaling: {scaleDownStabilizationSeconds: 60}}"),
				apply("a", v1beta1, "spec: {container: {name: worker, image: a}, autoscaling: {maxReplicas: 6}}"),
			},
			want: map[string]string{v1: `spec: {replicas: 1, strategy: Recreate, template: {containers: [{name: worker, image: a}]},
				autoscaling: {minReplicas: 1, maxReplicas: 6, scaleDownStabilizationSeconds: 60}}`},
		},
		"or says that it goes with its parent": {
			steps: []step{
				apply("a", v1alpha1, "spec: {image: a, strategy: RollingUpdate, maxSize: 5}"),
				apply("b", v1, "spec: {autoscaling: {scaleDownStabilizationSeconds: 60}}"),
				apply("a", v1beta1, "spec: {container: {name: worker, image: a}}").warns("also removes spec.autoscaling.scaleDownStabilizationSeconds"),
			},
			want:   pool("image: a"),
			owners: map[string]string{"a Apply v1beta1": "spec.container.name spec.container.image"},
		},
	})
}

func TestConflictsAcrossVersions(t *testing.T) {
	metric := func(value string) string {
		return "spec: {autoscaling: {maxReplicas: 2, metrics: [{resource: cpu, averageValue: '" + value + "'}]}}"
	}
	scenarios := map[string]scenario{
		"one field under two names": {
			steps: []step{
				apply("a", v1alpha1, "spec: {image: a, size: 2}"),
				apply("b", v1, "spec: {replicas: 3}").conflicts(`"a" using workloads.strata.dev/v1alpha1: .spec.size`),
				force("b", v1, "spec: {replicas: 3}"),
			},
			owners: map[string]string{"a Apply v1alpha1": "spec.image", "b Apply v1": "spec.replicas"},
		},
		"cleared owners come back for hidden fields too": {
			steps: []step{
				apply("a", v1, twoContainers),
				patch("admin", v1, "metadata: {managedFields: [{}]}"),
				apply("b", v1alpha1, "spec: {image: a}"),
				apply("c", v1, "spec: {template: {containers: [{name: logs, image: b}]}}").conflicts("1 conflict", "before-first-apply"),
				apply("c", v1beta1, metric("1")).conflicts("before-first-apply", "metrics"),
				apply("c", v1alpha1, "spec: {size: 2}").conflicts("1 conflict", "before-first-apply"),
			},
		},
		"a container that moves to the front displaces the first": {
			steps: []step{
				apply("a", v1alpha1, "spec: {image: a, env: {X: x}}"),
				apply("b", v1, "spec: {template: {containers: [{name: side, image: a}]}}"),
				apply("b", v1, "spec: {template: {containers: [{name: side, image: a}, {name: worker}]}}").conflicts(`"a"`, "spec.env.X"),
			},
		},
		"a renamed container takes its fields along": {
			steps: []step{
				apply("a", v1beta1, "spec: {container: {name: old, image: a}}"),
				apply("b", v1, "spec: {template: {containers: [{name: old, command: [run]}]}}"),
				apply("a", v1beta1, "spec: {container: {name: worker, image: a}}"),
			},
			want: pool("image: a, command: [run]"),
		},
	}
	for _, value := range []string{"0.5", "1024Mi"} {
		scenarios["values are compared as stored: "+value] = scenario{
			steps: []step{
				apply("founder", v1, worker("image: a")),
				apply("a", v1, metric(value)),
				apply("b", v1beta1, metric(value)),
				apply("a", v1, metric(value)).writesNothing(),
				patch("c", v1, metric(value)).writesNothing(),
				apply("c", v1, metric("3")).conflicts(`"a"`, `"b"`),
			},
			owners: map[string]string{
				"founder Apply v1": inWorker("image"),
				"a Apply v1":       "spec.autoscaling.maxReplicas spec.autoscaling.metrics",
				"b Apply v1beta1":  "spec.autoscaling.maxReplicas spec.autoscaling.metrics",
			},
		}
	}
	runScenarios(t, workerPools(), scenarios)
}

func TestRepeatingAnEmptyValueWritesNothing(t *testing.T) {
	scenarios := map[string]scenario{}
	repeat := func(first step) {
		scenarios[first.name] = scenario{steps: []step{apply("founder", v1, worker("image: a")), first, first.writesNothing()}}
	}
	for _, empty := range []string{"resources: {requests: {}}", "resources: {requests: {}, limits: null}", "resources: {}", "resources: null",
		"command: []", "command: null", "env: []", "env: null", "env: [{name: X, value: ''}]", "env: [{name: X, value: null}]"} {
		repeat(apply("a", v1, worker(empty)))
		repeat(apply("a", v1beta1, "spec: {container: {"+empty+"}}"))
	}
	for _, empty := range []string{"env: {}", "env: null", "env: {X: ''}", "command: []", "cpu: null", "maxSize: null"} {
		repeat(apply("a", v1alpha1, "spec: {"+empty+"}"))
	}
	repeat(apply("a", v1, "metadata: {labels: {}, annotations: null, finalizers: []}, spec: {autoscaling: {maxReplicas: 1, metrics: []}, template: {labels: {}}}"))
	repeat(apply("a/status", v1, "status: {conditions: [], readyReplicas: 0}"))
	runScenarios(t, workerPools(), scenarios)
}

func TestMovingManagers(t *testing.T) {
	const flat = "spec: {size: 1, image: a, env: {X: x, Z: ''}, maxSize: 5}"
	runScenarios(t, workerPools(), map[string]scenario{
		"an applier owns the same fields": {
			steps: []step{
				apply("a", v1alpha1, "metadata: {labels: {l: x}}, "+flat),
				apply("a/status", v1alpha1, "status: {size: 2, readySize: 0}"),
				retire(v1alpha1, v1),
			},
			owners: map[string]string{
				"a Apply v1": "metadata.labels.l spec.replicas spec.autoscaling.maxReplicas " +
					inWorker("image env[name=X] env[name=X].name env[name=X].value env[name=Z] env[name=Z].name env[name=Z].value"),
				"a Apply v1 status": "status.replicas status.readyReplicas",
			},
		},
		"and conflicts and prunes as before": {
			steps: []step{
				apply("a", v1alpha1, flat),
				retire(v1alpha1, v1),
				apply("b", v1, "spec: {replicas: 2}").conflicts(`"a": .spec.replicas`),
				apply("b", v1, worker("env: [{name: Z, value: z}]")).conflicts(`"a"`),
				apply("a", v1, worker("image: b")),
			},
			want: map[string]string{v1alpha1: "spec: {size: 1, strategy: Recreate, image: b}"},
		},
		"entries that coincide are merged": {
			steps: []step{
				apply("a", v1, twoContainers),
				patch("b", v1beta1, "spec: {podLabels: {l: x}}"),
				patch("b", v1, "spec: {replicas: 2}"),
				patch("b/status", v1beta1, "status: {replicas: 2}"),
				force("a", v1, "spec: {template: {containers: [{name: worker, image: a}]}}"),
				retire(v1beta1, v1),
			},
			owners: map[string]string{
				"a Apply v1":         inWorker("image"),
				"b Update v1":        "spec.replicas spec.template.labels spec.template.labels.l",
				"b Update v1 status": "status.replicas",
			},
		},
		"what the new version cannot show is named": {
			steps: []step{
				apply("a", v1, twoContainers),
				retire(v1, v1beta1).warns(`spec.template.containers[name="logs"]`, "spec.autoscaling.scaleDownStabilizationSeconds"),
			},
			owners: map[string]string{"a Apply v1beta1": "spec.container.name spec.container.image spec.autoscaling.maxReplicas spec.autoscaling.metrics"},
		},
	})
}
