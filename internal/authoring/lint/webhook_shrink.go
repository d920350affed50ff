package lint

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// withDefaults returns a copy of an object of this version.
func (v *version) withDefaults(object jsonObject) jsonObject {
	object = runtime.DeepCopyJSON(object)
	defaulting.Default(object, v.root.Structural)
	return object
}

// errorCounter returns a function that counts what the version's schema refuses of an object.
func (v *version) errorCounter() func(jsonObject) int {
	s := v.root.Structural
	values, rules := validation.NewSchemaValidatorFromOpenAPI(s.ToKubeOpenAPI()), cel.NewValidator(s, true, celconfig.PerCallLimit)
	return func(object jsonObject) int {
		object = v.withDefaults(object)
		broken, _ := rules.Validate(context.Background(), nil, s, object, nil, celconfig.RuntimeCELCostBudget)
		return len(broken) + len(validation.ValidateCustomResource(nil, object, values))
	}
}

// shrinkObject returns a copy of an object without every field and item that it can lose while holds stays true.
func shrinkObject(object jsonObject, holds func(jsonObject) bool) jsonObject {
	object = runtime.DeepCopyJSON(object)
	shrunk := true
	var shrink func(value any, replace func(any))
	shrink = func(value any, replace func(any)) {
		switch value := value.(type) {
		case jsonObject:
			for _, name := range slices.Sorted(maps.Keys(value)) {
				inner := value[name]
				if delete(value, name); holds(object) {
					shrunk = true
					continue
				}
				value[name] = inner
				shrink(inner, func(smaller any) { value[name] = smaller })
			}
		case []any:
			for i := len(value) - 1; i >= 0; i-- {
				shorter := slices.Delete(slices.Clone(value), i, i+1)
				if replace(shorter); holds(object) {
					value, shrunk = shorter, true
					continue
				}
				replace(value)
				shrink(value[i], func(smaller any) { value[i] = smaller })
			}
		}
	}
	// One removal can make another possible.
	for shrunk {
		shrunk = false
		shrink(object, nil)
	}
	return object
}
