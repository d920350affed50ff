package arbitrary

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/support/jsontree"
)

// Coverage knows which fields of a schema have not had a value yet. A path has
// no indexes or keys: "spec.ports.name" stands for the name of every port.
type Coverage struct {
	models Models
	root   spec.Schema
	// unset holds each field's path under its model's name and its own, so that one use of a type covers all its uses.
	unset map[[2]string]string
}

// NewCoverage starts with every field of a version unset, apart from its metadata.
func (s Source) NewCoverage(version string) *Coverage {
	c := &Coverage{models: s.Models, root: s.Schema(version), unset: map[[2]string]string{}}
	c.add(c.root, "", "")
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		delete(c.unset, [2]string{"", name})
	}
	return c
}

// element returns the schema of a list's or a map's elements.
func element(s spec.Schema) *spec.Schema {
	if s.Items != nil {
		return s.Items.Schema
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Schema
	}
	return nil
}

func (c *Coverage) add(s spec.Schema, model, path string) {
	if s.Ref.String() != "" {
		if s, model = c.models.resolve(s); IsShared(model) {
			return
		}
	}
	if inner := element(s); inner != nil {
		c.add(*inner, model, path)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if key := [2]string{model, name}; c.unset[key] == "" {
			c.unset[key] = strings.TrimPrefix(path+"."+name, ".")
			c.add(s.Properties[name], model, c.unset[key])
		}
	}
}

// Record notes the fields that have a value in an object's JSON form.
func (c *Coverage) Record(content map[string]any) { c.record(c.root, "", content) }

func (c *Coverage) record(s spec.Schema, model string, value any) {
	if s.Ref.String() != "" {
		s, model = c.models.resolve(s)
	}
	inner := element(s)
	switch current := value.(type) {
	case []any:
		for _, item := range current {
			if inner != nil {
				c.record(*inner, model, item)
			}
		}
	case map[string]any:
		for name, child := range current {
			if inner != nil {
				c.record(*inner, model, child)
			} else if hasValue(child, s.Properties[name]) {
				delete(c.unset, [2]string{model, name})
				c.record(s.Properties[name], model, child)
			}
		}
	}
}

// hasValue is false for a zero or empty value, which cannot be told from a field that a converter dropped.
func hasValue(value any, s spec.Schema) bool {
	_, isObject := value.(map[string]any)
	return !jsontree.IsZero(value) || isObject && s.Ref.String() != ""
}

// Unset returns the outermost fields that no recorded object had.
func (c *Coverage) Unset() []string {
	all := slices.Sorted(maps.Values(c.unset))
	return slices.DeleteFunc(slices.Clone(all), func(path string) bool {
		return slices.ContainsFunc(all, func(outer string) bool { return strings.HasPrefix(path, outer+".") })
	})
}
