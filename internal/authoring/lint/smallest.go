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

// tree is an object as JSON decodes it.
type tree = map[string]any

// withDefaults returns a copy of an object of this version.
func (v *version) withDefaults(object tree) tree {
	object = runtime.DeepCopyJSON(object)
	defaulting.Default(object, v.root.Structural)
	return object
}

// faultCounter returns a function that counts what the version's schema refuses of an object.
func (v *version) faultCounter() func(tree) int {
	s := v.root.Structural
	values, rules := validation.NewSchemaValidatorFromOpenAPI(s.ToKubeOpenAPI()), cel.NewValidator(s, true, celconfig.PerCallLimit)
	return func(object tree) int {
		object = v.withDefaults(object)
		broken, _ := rules.Validate(context.Background(), nil, s, object, nil, celconfig.RuntimeCELCostBudget)
		return len(broken) + len(validation.ValidateCustomResource(nil, object, values))
	}
}

// smallest returns a copy of an object from which no field or item can be taken while it still holds.
func smallest(object tree, holds func(tree) bool) tree {
	object = runtime.DeepCopyJSON(object)
	shrunk := true
	var shrink func(value any, replace func(any))
	shrink = func(value any, replace func(any)) {
		switch value := value.(type) {
		case tree:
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
