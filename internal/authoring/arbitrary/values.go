// Package arbitrary makes random objects that a kind accepts. It draws them from
// the published schema, and draws again wherever validation objects.
package arbitrary

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/kind/typed"
	"github.com/strata/strata/internal/support/jsontree"
)

// Below maxDepth only required fields are drawn, which ends a recursive type.
const maxDepth = 12

// Models are an API's OpenAPI models, by name.
type Models map[string]common.OpenAPIDefinition

// resolve follows a reference, and returns the name of the model that it led to.
func (m Models) resolve(s spec.Schema) (spec.Schema, string) {
	if name := s.Ref.String(); name != "" {
		return m[name].Schema, name
	}
	return typed.FoldItemMarkers(s), ""
}

// IsShared reports whether a model belongs to Kubernetes rather than to the API under test.
func IsShared(model string) bool {
	return strings.HasPrefix(model, "io.k8s.api.") || strings.HasPrefix(model, "io.k8s.apimachinery.")
}

// drawer makes JSON values for schemas.
type drawer struct {
	*rand.Rand
	models Models
	// density is the chance that an optional field is set.
	density float64
}

func (d drawer) value(s spec.Schema, depth int) any {
	s, model := d.models.resolve(s)
	if value, ok := d.wellKnown(model); ok {
		return value
	}
	if IsShared(model) {
		// These are vast, and converters pass them on whole.
		d.density = min(d.density, 3/float64(len(s.Properties)+1))
	}
	switch {
	case draw.IsScalar(&s):
		return draw.Scalar(d.Rand, &s)
	case s.Type.Contains("array"):
		return d.list(s, depth)
	default:
		return d.object(s, depth)
	}
}

func (d drawer) object(s spec.Schema, depth int) map[string]any {
	fields := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if slices.Contains(s.Required, name) || depth < maxDepth && d.Float64() < d.density {
			fields[name] = d.value(s.Properties[name], depth+1)
		}
	}
	if values := s.AdditionalProperties; values != nil && values.Schema != nil {
		for range d.length(s.MinProperties, s.MaxProperties, depth) {
			fields[draw.Word(d.Rand)] = d.value(*values.Schema, depth+1)
		}
	}
	return fields
}

func (d drawer) list(s spec.Schema, depth int) []any {
	items := []any{}
	if s.Items == nil || s.Items.Schema == nil {
		return items
	}
	listType, _ := s.Extensions.GetString("x-kubernetes-list-type")
	keys, _ := s.Extensions.GetStringSlice("x-kubernetes-list-map-keys")
	for range d.length(s.MinItems, s.MaxItems, depth) {
		item := d.value(*s.Items.Schema, depth+1)
		if listType != "map" && listType != "set" && !s.UniqueItems || !slices.ContainsFunc(items, func(other any) bool { return sameItem(item, other, keys) }) {
			items = append(items, item)
		}
	}
	return items
}

func sameItem(a, b any, keys []string) bool {
	left, isObject := a.(map[string]any)
	right, _ := b.(map[string]any)
	if !isObject || len(keys) == 0 {
		return jsontree.Text(a) == jsontree.Text(b)
	}
	return !slices.ContainsFunc(keys, func(key string) bool { return left[key] != right[key] })
}

func (d drawer) length(least, most *int64, depth int) int64 {
	// Lists within lists are shorter, as their sizes multiply.
	n := d.Int64N(int64(max(1, 5-depth/3)))
	if most != nil {
		n = min(n, *most)
	}
	if least != nil {
		n = max(n, *least)
	}
	return n
}
