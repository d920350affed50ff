package api

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// pathsIn returns a function that gives each version the path in its place, unless that is empty.
func pathsIn(versions ...string) func(paths ...string) map[string]string {
	return func(paths ...string) map[string]string {
		byVersion := map[string]string{}
		for i, version := range versions {
			byVersion[version] = paths[i]
		}
		maps.DeleteFunc(byVersion, func(_, path string) bool { return path == "" })
		return byVersion
	}
}

func poolModel() modelKind {
	const first = "spec.template.containers.0."
	at, one := pathsIn(versions...), map[string]any{v1: 1, v1beta1: 1, v1alpha1: 1}
	return modelKind{
		resource: schema.GroupResource{Group: group, Resource: "workerpools"}, name: "WorkerPool", versions: versions, checkedAt: []string{v1},
		skeleton: map[string]string{v1: "spec: {template: {containers: [{name: worker}]}}", v1beta1: "spec: {container: {name: worker}}"},
		slots: map[string]slot{
			"count": {paths: at("spec.replicas", "spec.replicas", "spec.size"), values: []any{0, 1, 7}, defaults: one, mutable: true},
			"strategy": {paths: at("spec.strategy", "spec.strategy", "spec.strategy"), values: []any{"Recreate", "RollingUpdate"},
				defaults: map[string]any{v1: "RollingUpdate", v1beta1: "RollingUpdate", v1alpha1: "Recreate"}, mutable: true},
			"image":   {paths: at(first+"image", "spec.container.image", "spec.image"), values: []any{"a", "b"}, required: true},
			"max":     {paths: at("spec.autoscaling.maxReplicas", "spec.autoscaling.maxReplicas", "spec.maxSize"), values: []any{5, 6}, required: true},
			"min":     {paths: at("spec.autoscaling.minReplicas", "spec.autoscaling.minReplicas", "spec.minSize"), values: []any{1, 2}, defaults: one, mutable: true},
			"command": {paths: at(first+"command", "spec.container.command", "spec.command"), values: []any{[]string{"x"}, []string{"y", "x"}}, mutable: true},
			"cpu":     {paths: at(first+"resources.requests.cpu", "spec.container.resources.requests.cpu", "spec.cpu"), values: []any{"0", "500m"}},
			"memory":  {paths: at(first+"resources.requests.memory", "spec.container.resources.requests.memory", "spec.memory"), values: []any{"1Mi", "2Mi"}},
			"limit":   {paths: at(first+"resources.limits.cpu", "spec.container.resources.limits.cpu", ""), values: []any{"1", "2"}},
			"tier":    {paths: at("spec.template.labels.tier", "spec.podLabels.tier", ""), values: []any{"a", "b"}},
			"window":  {paths: at("spec.autoscaling.scaleDownStabilizationSeconds", "", ""), values: []any{0, 60}, mutable: true},
			"note":    {paths: at("metadata.annotations.note", "metadata.annotations.note", "metadata.annotations.note"), values: []any{"a", "b"}, mutable: true},
			"ready":   {paths: at("status.readyReplicas", "status.readyReplicas", "status.readySize"), values: []any{1, 2}},
			"updated": {paths: at("status.updatedReplicas", "", ""), values: []any{1, 2}},
		},
		lists: map[string]list{
			"env": {paths: at(first+"env", "spec.container.env", ""), key: "name",
				fields: map[string]slot{"value": {paths: at("value", "value", ""), values: []any{"1", "2"}}}},
			// They look like the first container, so that a mix-up does not show at once.
			"sidecars": {paths: at("spec.template.containers", "", ""), key: "name", fixed: object{"image": "a"}, pinned: 1,
				fields: map[string]slot{"command": {paths: at("command", "", ""), values: []any{[]string{"x"}, []string{"t"}}}}},
		},
	}
}

// pipelineModel is a CRD kind with a rule of each sort, and no version that shows everything.
func pipelineModel() modelKind {
	const v2, v3 = "v2", "v3"
	at := pathsIn(v1, v2, v3)
	everywhere := func(path string) map[string]string { return at(path, path, path) }
	flags := []any{true, false}
	return modelKind{
		resource: schema.GroupResource{Group: "ci.example.com", Resource: "pipelines"}, name: "Pipeline",
		flags:    []string{"--api=../../internal/write/ownership/testdata/pipelines.yaml"},
		versions: []string{v1, v2, v3}, checkedAt: []string{v1, v2, v3},
		skeleton:   map[string]string{v1: "spec: {tags: [base]}", v2: "spec: {tags: [base]}", v3: "spec: {tags: [base]}"},
		unmodelled: []string{"spec.retention"},
		slots: map[string]slot{
			"count": {paths: at("spec.size", "spec.replicas", "spec.workers"), values: []any{0, 1, 7}, defaults: map[string]any{v1: 1, v2: 1, v3: 1}, mutable: true},
			"mode":  {paths: everywhere("spec.mode"), values: []any{"Fast", "Safe"}, spelled: map[string][]any{v1: {"fast", "safe"}}, mutable: true},
			"timeout": {paths: at("spec.timeout", "spec.timeoutSeconds", "spec.timeoutSeconds"), values: []any{1, 90},
				spelled: map[string][]any{v1: {"1s", "1m30s"}}, mutable: true},
			"schedule": {paths: everywhere("spec.schedule"), values: []any{object{"minute": "5"}, object{"minute": "6"}},
				spelled: map[string][]any{v1: {"5 * * * *", "6 * * * *"}}},
			"email":     {paths: at("spec.notifyEmail", "", ""), values: []any{"a@example.com", "b@example.com"}, mutable: true},
			"keySize":   {paths: at("spec.keySize", "spec.key.size", "spec.key.size"), values: []any{256, 2048}},
			"algorithm": {paths: at("", "spec.key.algorithm", "spec.key.algorithm"), values: []any{"RSA", "ECDSA"}},
			"path":      {paths: everywhere("spec.cache.path"), values: []any{"/a", "/b"}},
			"shared":    {paths: at("", "spec.cache.shared", "spec.cache.shared"), values: flags},
			"note":      {paths: everywhere("metadata.annotations.note"), values: []any{"a", "b"}, mutable: true},
			"ready":     {paths: at("status.ready", "status.readyReplicas", "status.readyReplicas"), values: []any{0, 2}},
			"phase":     {paths: at("", "status.phase", "status.phase"), values: []any{"Running", "Done"}},
		},
		lists: map[string]list{
			"ports": {paths: at("spec.ports", "spec.endpoints", "spec.network.endpoints"), key: "name", fields: map[string]slot{
				"port":   {paths: everywhere("port"), values: []any{80, 443}},
				"legacy": {paths: at("legacy", "", ""), values: flags},
				"tls":    {paths: at("", "tls", "tls"), values: flags},
			}},
			"steps": {paths: everywhere("spec.steps"), key: "name", atomic: true, fields: map[string]slot{
				"image":   {paths: everywhere("image"), values: []any{"a", "b"}},
				"tty":     {paths: at("tty", "", ""), values: flags},
				"retries": {paths: at("", "retries", "retries"), values: []any{1, 2}},
			}},
			// No rule gives these a key.
			"hooks": {paths: everywhere("spec.hooks"), key: "url", atomic: true, fields: map[string]slot{
				"secret": {paths: at("", "secret", "secret"), values: []any{"a", "b"}},
			}},
		},
	}
}
