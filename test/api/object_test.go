package api

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/yaml"
)

const poolName = "pool"

// object is JSON as a client without Go types sees it. Paths are dotted, with
// numbers for list positions.
type object map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func asJSON(value any) string { return string(must(json.Marshal(value))) }

func decode(text []byte) (o object) {
	return *must(&o, json.Unmarshal(text, &o))
}

func parse(text string) object { return decode(must(yaml.YAMLToJSON([]byte(text)))) }

// pool returns a pool with the given YAML fields beside its identity.
func pool(version, fields string) object {
	return parse("{"+fields+"}").with("apiVersion", group+"/"+version).with("kind", "WorkerPool").with("metadata.name", poolName)
}

func minimal(version string) object {
	return pool(version, map[string]string{
		v1:       "spec: {template: {containers: [{name: worker, image: a}]}}",
		v1beta1:  "spec: {container: {name: worker, image: a}}",
		v1alpha1: "spec: {image: a}",
	}[version])
}

// example returns the shipped manifest of a version.
func example(version string) object {
	return parse(string(must(os.ReadFile("../../artifacts/examples/"+version+".yaml")))).with("metadata.name", poolName)
}

func scale(count int) object {
	return object{"apiVersion": "autoscaling/v1", "kind": "Scale"}.with("metadata.name", poolName).with("spec.replicas", count)
}

var fullStatus = parse(`{observedGeneration: 1, replicas: 3, readyReplicas: 2, updatedReplicas: 1, conditions: [
  {type: Ready, status: "False", reason: Starting, message: "2 of 3 <ready>", lastTransitionTime: "2026-01-02T03:04:05Z"},
  {type: Available, status: "True", reason: Enough, message: "", lastTransitionTime: "2026-01-02T03:04:05Z"}]}`)

// fill applies the v1 example as "author", and gives it a full status as "controller".
func (c client) fill() object {
	c.t.Helper()
	c.at(v1).as("author").apply("", example(v1)).ok()
	return c.at(v1).as("controller").patch("/status", mergePatch, object{"status": fullStatus}).ok()
}

func (o object) get(path string) any {
	var current any = map[string]any(o)
	for step := range strings.SplitSeq(path, ".") {
		switch node := current.(type) {
		case map[string]any:
			current = node[step]
		case []any:
			if i := must(strconv.Atoi(step)); i < len(node) {
				current = node[i]
				continue
			}
			return nil
		default:
			return nil
		}
	}
	return current
}

func (o object) text(path string) string {
	text, _ := o.get(path).(string)
	return text
}

func (o object) child(path string) object {
	child, _ := o.get(path).(map[string]any)
	return child
}

func (o object) list(path string) (items []object) {
	list, _ := o.get(path).([]any)
	for _, item := range list {
		items = append(items, item.(map[string]any))
	}
	return items
}

func (o object) pluck(listPath, itemPath string) []any {
	values := []any{}
	for _, item := range o.list(listPath) {
		values = append(values, item.get(itemPath))
	}
	return values
}

func (o object) annotation(key string) string {
	value, _ := o.child("metadata.annotations")[key].(string)
	return value
}

// with returns a copy with a value set, or removed if it is nil.
func (o object) with(path string, value any) object {
	var edit func(node any, steps []string) any
	edit = func(node any, steps []string) any {
		if len(steps) == 0 {
			return plain(value)
		}
		if list, ok := node.([]any); ok {
			i := must(strconv.Atoi(steps[0]))
			if list[i] = edit(list[i], steps[1:]); list[i] == nil {
				return slices.Delete(list, i, i+1)
			}
			return list
		}
		fields, ok := node.(map[string]any)
		if !ok && value == nil {
			return node
		} else if !ok {
			fields = map[string]any{}
		}
		if fields[steps[0]] = edit(fields[steps[0]], steps[1:]); fields[steps[0]] == nil {
			delete(fields, steps[0])
		}
		return fields
	}
	return edit(plain(o), strings.Split(path, ".")).(map[string]any)
}

// plain returns a copy of a value as it would be decoded from its JSON.
func plain(value any) any {
	switch value := value.(type) {
	case nil, string, bool, float64:
		return value
	case object:
		return plain(map[string]any(value))
	case map[string]any:
		if value == nil {
			return nil
		}
		fields := make(map[string]any, len(value))
		for name, field := range value {
			fields[name] = plain(field)
		}
		return fields
	case []any:
		if value == nil {
			return nil
		}
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = plain(item)
		}
		return items
	}
	return decode([]byte(asJSON(object{"": value})))[""]
}

func (o object) without(paths ...string) object {
	for _, path := range paths {
		o = o.with(path, nil)
	}
	return o
}

func (o object) withAnnotation(key, value string) object {
	o = o.with("metadata.annotations.placeholder", "")
	annotations := o.child("metadata.annotations")
	delete(annotations, "placeholder")
	annotations[key] = value
	return o
}

// content leaves out the metadata that the server keeps.
func (o object) content() object {
	return o.without("metadata.resourceVersion", "metadata.generation", "metadata.managedFields", "metadata.uid", "metadata.creationTimestamp", "metadata.namespace")
}

// owned returns the paths that a manager owns, each after its entry's version.
func (o object) owned(manager string) []string {
	paths := []string{}
	for _, entry := range o.list("metadata.managedFields") {
		if entry.text("manager") != manager {
			continue
		}
		set := fieldpath.NewSet()
		must(set, set.FromJSON(strings.NewReader(asJSON(entry["fieldsV1"]))))
		for path := range set.All() {
			paths = append(paths, strings.TrimPrefix(entry.text("apiVersion"), group+"/")+path.String())
		}
	}
	slices.Sort(paths)
	return paths
}

// same compares two values as JSON.
func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if got, want = plain(got), plain(want); !reflect.DeepEqual(got, want) {
		t.Fatalf("%s (-want +got):\n%.4000s", what, cmp.Diff(want, got))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from: %.2000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q should not be in: %.2000s", part, text)
		}
	}
}
