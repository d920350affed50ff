package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestSchemas(t *testing.T) {
	underEachStorage(t, cases{
		"agree with validation": atEach(versions, schemaAgreesWithValidation),
		"errors name the field": atEach(versions, errorsNameTheField),
	})
}

// schemaWalk tries every rule of a published schema on a full object.
type schemaWalk struct {
	client
	models object
	full   object
	// tried counts the rules by keyword.
	tried map[string]int
}

func schemaAgreesWithValidation(c client) {
	c.fill()
	// One cpu target is left, so that v1alpha1 may remove it.
	c.at(v1).put("", c.at(v1).read().without("spec.autoscaling.metrics.2")).ok()
	document := c.do(http.MethodGet, "/openapi/v3/apis/"+group+"/"+c.version, "", nil).ok()
	w := schemaWalk{client: c, models: document.child("components.schemas"), full: c.read().without("metadata.resourceVersion"), tried: map[string]int{}}
	if c.version != v1alpha1 {
		w.full = w.full.with("spec.autoscaling.minReplicas", 1).with("spec.autoscaling.maxReplicas", 10000)
	} else {
		w.full = w.full.with("spec.minSize", 1).with("spec.maxSize", 10000)
	}
	c.put("", w.full).ok()
	root := object(w.models["dev.strata.workloads."+c.version+".WorkerPool"].(map[string]any))
	same(c.t, "kind", root.get("x-kubernetes-group-version-kind"), []object{{"group": group, "version": c.version, "kind": "WorkerPool"}})
	for _, part := range []string{"spec", "status"} {
		w.field(part, root.child("properties."+part))
	}
	for _, keyword := range []string{"minimum", "maximum", "enum", "default", "required", "x-kubernetes-list-type"} {
		if w.tried[keyword] == 0 {
			c.t.Errorf("the schema has no %s", keyword)
		}
	}
}

func (w schemaWalk) try(path string, value any) answer {
	w.t.Helper()
	if strings.HasPrefix(path, "status") {
		return w.put("/status?dryRun=All", w.full.with(path, value))
	}
	return w.put("?dryRun=All", w.full.with(path, value))
}

// refuses expects a 422 that names the field in this version's words.
func (w schemaWalk) refuses(path string, value any) {
	w.t.Helper()
	w.try(path, value).fails(http.StatusUnprocessableEntity, strings.NewReplacer(".0", "[0]", ".1", "[1]").Replace(path))
}

func (w schemaWalk) resolve(schema object) (object, bool) {
	ref := schema.text("$ref") + schema.text("allOf.0.$ref")
	if ref == "" {
		return schema, true
	}
	name := strings.TrimPrefix(ref, "#/components/schemas/")
	return w.models[name].(map[string]any), strings.HasPrefix(name, "dev.strata.")
}

func (w schemaWalk) field(path string, schema object) {
	if schema.text("description") == "" {
		w.t.Errorf("%s has no description", path)
	}
	if w.full.get(path) == nil && !strings.HasSuffix(path, "averageValue") {
		w.t.Errorf("%s is in the schema, but not in a full object", path)
	}
	for keyword := range schema {
		w.tried[keyword]++
	}
	if schema["type"] == "integer" {
		w.integer(path, schema)
	}
	if values, ok := schema["enum"].([]any); ok {
		for _, value := range values {
			w.try(path, value).ok()
		}
		w.refuses(path, "Other")
	}
	if limit, ok := schema["maxLength"].(float64); ok {
		w.try(path, strings.Repeat("a", int(limit))).ok()
		w.refuses(path, strings.Repeat("a", int(limit)+1))
	}
	if schema["minLength"] != nil {
		w.refuses(path, "")
	}
	if schema["pattern"] != nil {
		w.refuses(path, "Not_a-name-")
	}
	if schema["type"] == "array" {
		w.array(path, schema)
	} else {
		w.properties(path, schema)
	}
}

// integer also shows that validation has no bound which the schema lacks.
func (w schemaWalk) integer(path string, schema object) {
	if low, ok := schema["minimum"].(float64); ok {
		w.try(path, low).ok()
		w.refuses(path, low-1)
	} else {
		w.try(path, -1).ok()
	}
	if high, ok := schema["maximum"].(float64); ok {
		w.try(path, high).ok()
		w.refuses(path, high+1)
	} else {
		w.try(path, 1<<30).ok()
	}
}

func (w schemaWalk) array(path string, schema object) {
	first := w.full.get(path + ".0")
	key := schema.text("x-kubernetes-list-map-keys.0")
	switch schema["x-kubernetes-list-type"] {
	case "atomic":
		w.try(path, []any{first, first}).ok()
	case "map":
		same(w.t, "the merge key of "+path, schema["x-kubernetes-patch-merge-key"], key)
		w.refuses(path, []any{first, first})
	default:
		w.t.Errorf("%s has no list type", path)
	}
	items := func(count int) (list []object) {
		for i := range count {
			if list = append(list, w.full.child(path+".0")); key != "" {
				list[i] = list[i].with(key, fmt.Sprint("item-", i))
			}
		}
		return list
	}
	if limit, ok := schema["maxItems"].(float64); ok {
		w.try(path, items(int(limit))).ok()
		w.refuses(path, items(int(limit)+1))
	}
	if schema["minItems"] != nil {
		w.refuses(path, []any{})
	}
	w.properties(path+".0", schema.child("items"))
}

func (w schemaWalk) properties(path string, schema object) {
	schema, ours := w.resolve(schema)
	if !ours {
		return
	}
	required, _ := schema["required"].([]any)
	for name := range schema.child("properties") {
		child, property := path+"."+name, schema.child("properties."+name)
		w.field(child, property)
		switch value := property["default"]; {
		case slices.Contains(required, any(name)):
			w.tried["required"]++
			w.refuses(child, nil)
		case name == "averageUtilization":
			// One of a union, which OpenAPI does not express.
			w.try(child, nil).fails(http.StatusUnprocessableEntity, "one of")
		case name == "minSize":
			same(w.t, "the default that depends on maxSize", w.try(child, nil).ok().get(child), 1)
		case property["type"] == nil:
			w.try(child, nil).ok()
		default:
			same(w.t, "the default of "+child, w.try(child, nil).ok().get(child), value)
		}
	}
}

func errorsNameTheField(c client) {
	const container = "{name: a, image: ' a', env: [{name: 'a=b'}], resources: {requests: {cpu: -1, memory: -1}}}"
	const rule = "autoscaling: {minReplicas: 0, maxReplicas: 10001, metrics: [{resource: cpu, averageUtilization: 0}]}"
	const labels = "{workloads.strata.dev/pool: x}"
	spec := map[string]string{
		v1:       "{replicas: -1, strategy: Other, template: {labels: " + labels + ", containers: [" + container + "]}, " + rule + "}",
		v1beta1:  "{replicas: -1, strategy: Other, podLabels: " + labels + ", container: " + container + ", " + rule + "}",
		v1alpha1: "{size: -1, strategy: Other, image: ' a', env: {'a=b': ''}, cpu: -1, memory: -1, minSize: 0, maxSize: 10001, targetCPUUtilizationPercentage: 0}",
	}[c.version]
	rich := func(labels, container string) []string {
		return []string{"spec.replicas", "spec.strategy", labels + "[workloads.strata.dev/pool]", container + ".image", container + ".env[0].name",
			container + ".resources.requests.cpu", container + ".resources.requests.memory",
			"spec.autoscaling.minReplicas", "spec.autoscaling.maxReplicas", "spec.autoscaling.metrics[0].averageUtilization"}
	}
	fields := map[string][]string{
		v1:       rich("spec.template.labels", "spec.template.containers[0]"),
		v1beta1:  rich("spec.podLabels", "spec.container"),
		v1alpha1: {"spec.size", "spec.strategy", "spec.image", "spec.env[a=b]", "spec.cpu", "spec.memory", "spec.minSize", "spec.maxSize", "spec.targetCPUUtilizationPercentage"},
	}[c.version]
	broken := pool(c.version, "spec: "+spec)
	c.create(broken.with("metadata.name", "not.a.label")).invalid(append([]string{"metadata.name"}, fields...)...)
	c.apply("", broken).invalid(fields...)
	same(c.t, "etcd", c.stored(), nil)
	c.fill()
	lacks(c.t, c.put("", broken).invalid(fields...).text, "does not show")
}
