//go:build e2e

package parity

// This file draws the writes of a sequence. Each comment on a write that is
// avoided stands for a row of docs/reference/crds.md.

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

var editableMetadata = []string{"labels", "annotations", "finalizers"}

func (s *sequence) next(v version) request {
	path := s.path(v.name)
	if s.current != nil && len(s.owners()) == 0 {
		// kube-apiserver would give before-first-apply only the part that the next apply can change.
		if _, held := s.current["metadata"].(object)["finalizers"]; held {
			return patch(path, "merge-patch+json", `{"metadata": {"finalizers": null}}`)
		}
		return remove(path)
	}
	subresource := ""
	if s.current != nil {
		subresource = pick(s.Rand, "", "", "", "", "", "/status", "/status", "/scale")
	}
	options := "fieldManager=" + pick(s.Rand, "a", "b", "c") + pick(s.Rand, "", "", "", "", "", "", "&dryRun=All", "&fieldValidation=Strict", "&fieldValidation=Ignore")
	if path += subresource; subresource == "/scale" {
		return s.scale(v, path).with(options)
	}
	parts := s.parts(v, subresource)
	drawn := s.draw(v, parts)
	switch choice := s.IntN(20); {
	case choice < 8:
		withoutEmptyValues(drawn)
		defaultAtomicLists(drawn, v.schema)
		return patch(path, "apply-patch+yaml", asJSON(drawn)).with(options + pick(s.Rand, "", "&force=true"))
	case s.current == nil && choice < 18, choice == 8:
		return post(collection(s.crd, v.name, "sequences"), asJSON(s.draw(v, []string{"metadata", "spec", "status"}))).with(options)
	case choice < 12:
		return put(path, asJSON(s.edited(drawn, parts))).with(options)
	case choice < 16:
		return patch(path, "merge-patch+json", asJSON(s.mergePatch(drawn, parts))).with(options)
	case choice < 19:
		return patch(path, "json-patch+json", asJSON(s.jsonPatch(drawn, parts))).with(options)
	default:
		return remove(s.path(v.name))
	}
}

// parts returns what a write tries to change, the likelier parts more than once.
// In kube-apiserver a change that is ignored still takes fields from the managers
// at other versions, and in 1.34 a write to /status comes to own metadata.
func (s *sequence) parts(v version, subresource string) []string {
	switch alone := len(s.served) == 1; {
	case subresource == "" && (alone || !v.hasStatus):
		return []string{"spec", "spec", "spec", "status", "metadata"}
	case subresource == "":
		return []string{"spec", "spec", "spec", "metadata"}
	case alone:
		return []string{"status", "status", "spec"}
	default:
		return []string{"status"}
	}
}

func (s *sequence) owners() []any {
	entries, _, _ := unstructured.NestedSlice(s.current, "metadata", "managedFields")
	return entries
}

// scale makes no apply, and no lasting write of a count that has no owner, is 0
// or stays the same. kube-apiserver fails, or loses track of the owner.
func (s *sequence) scale(v version, path string) request {
	count := pick[int64](s.Rand, 0, 1, 2, 3, 50, -1)
	body := object{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": object{"name": s.name}, "spec": object{"replicas": count}}
	r := pick(s.Rand, put(path, asJSON(body)), patch(path, "merge-patch+json", asJSON(body)))
	if v.scale == nil {
		return r
	}
	current, _, _ := unstructured.NestedInt64(s.current, strings.Split(v.scale.SpecReplicasPath, ".")[1:]...)
	owned := strings.Split("fieldsV1"+strings.ReplaceAll(v.scale.SpecReplicasPath, ".", ".f:"), ".")
	owners := slices.DeleteFunc(s.owners(), func(entry any) bool {
		_, found, _ := unstructured.NestedMap(entry.(object), owned...)
		return !found
	})
	if count == 0 || count == current || len(owners) == 0 || slices.ContainsFunc(owners, func(entry any) bool { return entry.(object)["apiVersion"] != s.crd.Spec.Group+"/"+v.name }) {
		return r.with("dryRun=All")
	}
	return r
}

// withoutEmptyValues removes nulls and empty lists and maps. When kube-apiserver
// prunes after an apply, it drops a parent that has nothing else, owned or not.
func withoutEmptyValues(value any) (isEmpty bool) {
	switch value := value.(type) {
	case object:
		maps.DeleteFunc(value, func(_ string, child any) bool { return withoutEmptyValues(child) })
		return len(value) == 0
	case []any:
		for _, item := range value {
			withoutEmptyValues(item)
		}
		return len(value) == 0
	}
	return value == nil
}

// defaultAtomicLists spells out their defaults. Without those, kube-apiserver sees a conflict over an equal list.
func defaultAtomicLists(value any, s *schema.Structural) {
	if s == nil {
		return
	}
	switch value := value.(type) {
	case object:
		for name, child := range value {
			if property, ok := s.Properties[name]; ok {
				defaultAtomicLists(child, &property)
			} else if s.AdditionalProperties != nil {
				defaultAtomicLists(child, s.AdditionalProperties.Structural)
			}
		}
	case []any:
		if ptr.Deref(s.XListType, "atomic") == "atomic" {
			defaulting.Default(value, s)
		}
		for _, item := range value {
			defaultAtomicLists(item, s.Items)
		}
	}
}

func (s *sequence) draw(v version, parts []string) object {
	drawn := s.content(s.Rand, v.name)
	// Fields beside the spec go with it.
	maps.DeleteFunc(drawn, func(name string, _ any) bool {
		return !slices.Contains(parts, name) && (name == "status" || !slices.Contains(parts, "metadata"))
	})
	metadata, _ := drawn["metadata"].(object)
	if metadata == nil {
		metadata = object{}
	}
	metadata["name"] = s.name
	drawn["apiVersion"], drawn["kind"], drawn["metadata"] = s.crd.Spec.Group+"/"+v.name, s.crd.Spec.Names.Kind, metadata
	return drawn
}

// edited is the body of a PUT: a new manifest, or the current object with some fields changed.
func (s *sequence) edited(drawn object, parts []string) object {
	fresh := s.IntN(3) == 0
	for _, part := range []string{"spec", "status"} {
		if kept, ok := runtime.DeepCopyJSONValue(s.current[part]).(object); ok && (!fresh || !slices.Contains(parts, part)) {
			changes, _ := drawn[part].(object)
			maps.Copy(kept, changes)
			drawn[part] = kept
		}
	}
	metadata, _ := s.current["metadata"].(object)
	for _, name := range editableMetadata {
		if value, ok := metadata[name]; ok && !slices.Contains(parts, "metadata") {
			set(drawn, "metadata."+name, value)
		}
	}
	return set(drawn, "metadata.resourceVersion", currentVersion)
}

// someField returns one field that a client may set.
func (s *sequence) someField(of object, parts []string) (part, name string, value any) {
	part = pick(s.Rand, parts...)
	fields, _ := of[part].(object)
	if part == "metadata" {
		name = pick(s.Rand, editableMetadata...)
	} else {
		name = pick(s.Rand, append(slices.Sorted(maps.Keys(fields)), "absent")...)
	}
	return part, name, fields[name]
}

func (s *sequence) mergePatch(drawn object, parts []string) object {
	if s.IntN(3) == 0 {
		part, name, _ := s.someField(s.current, parts)
		return object{part: object{name: nil}}
	}
	return drawn
}

func (s *sequence) jsonPatch(drawn object, parts []string) []object {
	part, name, value := s.someField(drawn, parts)
	operations := []object{{"op": "add", "path": "/" + part + "/" + name, "value": value}}
	part, name, value = s.someField(s.current, parts)
	path := "/" + part + "/" + name
	if items, _ := value.([]any); len(items) > 0 {
		return []object{pick(s.Rand, object{"op": "remove", "path": path + "/0"}, object{"op": "move", "from": path + "/0", "path": path + "/-"})}
	}
	return pick(s.Rand, operations, []object{{"op": "remove", "path": path}})
}
