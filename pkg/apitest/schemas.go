package apitest

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/util"

	"github.com/strata/strata/internal/authoring/arbitrary"
)

const regenerate = ": run the generators again"

// checkSchemas reports whether each version's models describe exactly its Go
// types. Server-side apply refuses a field that the schema lacks.
func (p *proof) checkSchemas() bool {
	before := len(p.found.lines)
	for _, version := range p.Kind.VersionNames() {
		p.checkModel("the schema of "+version, "", reflect.TypeOf(p.Kind.NewView(version)), map[reflect.Type]bool{})
	}
	return len(p.found.lines) == before
}

func (p *proof) checkModel(where, path string, t reflect.Type, seen map[reflect.Type]bool) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || seen[t] {
		return
	}
	seen[t] = true
	name := util.GetCanonicalTypeName(reflect.New(t).Interface())
	if strings.Contains(name, "/") {
		p.fail(where, path, "the model "+name+" is named after its Go package, which breaks references in a cluster: add +k8s:openapi-model-package to the package")
		return
	}
	model := p.Models[name].Schema
	// A type with an encoding of its own has a schema of its own.
	if _, opaque := reflect.PointerTo(t).MethodByName("MarshalJSON"); opaque || arbitrary.IsShared(name) {
		return
	}
	fields := jsonFields(t)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if _, ok := model.Properties[field]; ok {
			p.checkModel(where, join(path, field), fields[field], seen)
		} else {
			p.fail(where, join(path, field), "is in the Go type and not in the schema"+regenerate)
		}
	}
	for _, property := range slices.Sorted(maps.Keys(model.Properties)) {
		if fields[property] == nil {
			p.fail(where, join(path, property), "is in the schema and not in the Go type"+regenerate)
		}
	}
}

// jsonFields returns the type of each key in a struct's JSON form.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Pointer:
			maps.Copy(fields, jsonFields(field.Type.Elem()))
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, jsonFields(field.Type))
		case name == "-" || !field.IsExported():
		case name == "":
			fields[field.Name] = field.Type
		default:
			fields[name] = field.Type
		}
	}
	return fields
}
