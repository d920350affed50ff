// Package draw makes random values that a schema accepts. One seed gives the same ones each time.
//
// An object is built from its leaves up, and each level is drawn again until
// its own constraints and CEL rules hold. An optional field for which that
// fails is left out.
package draw

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/strata/strata/internal/support/jsontree"
)

const (
	// maxTries bounds the work on one value, and maxValues on one object, as tries multiply with depth.
	maxTries, maxValues = 40, 100_000
	// maxLeast is the highest minLength, minItems or minProperties that is met.
	maxLeast = 4096
)

// Generator draws the objects of one version. It is safe for concurrent use.
type Generator struct{ root *node }

// New compiles the schema of a whole object, which Kubernetes must accept in a CRD.
func New(s *schema.Structural) *Generator {
	return &Generator{newNode(s, s.ToKubeOpenAPI(), cel.NewValidator(s, true, celconfig.PerCallLimit), "", "")}
}

// Object returns an object as a client would send it: valid once it has its
// defaults. It has a metadata.name, and neither apiVersion nor kind. An error
// names a required field for which chance found no value, and comes with an
// object that is valid elsewhere.
func (g *Generator) Object(r *rand.Rand) (object map[string]any, err error) {
	for range 4 {
		var value any
		if value, err = newDrawer(r).valid(g.root, place{}); err == nil {
			return value.(map[string]any), nil
		}
	}
	d := newDrawer(r)
	d.lenient = true
	value, _ := d.valid(g.root, place{})
	object, _ = value.(map[string]any)
	return object, err
}

// Structural returns the schema of a CRD's version in the form that [New] takes.
func Structural(v *apiextensionsv1.CustomResourceDefinitionVersion) (*schema.Structural, error) {
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	return schema.NewStructural(&props)
}

func newDrawer(r *rand.Rand) *drawer {
	return &drawer{Rand: r, density: Pick(r, 0.2, 0.5, 0.8, 1), budget: maxValues, failures: map[*node][]error{}}
}

type drawer struct {
	*rand.Rand
	// density is the chance that an optional field is set.
	density float64
	budget  int
	// lenient keeps a value that is still invalid after all tries.
	lenient bool
	// failures holds the errors of each field for which no valid value was found, so that it is not tried over and over.
	failures map[*node][]error
}

// place is what the schemas around a value mean for drawing it.
type place struct {
	// lists counts the lists and maps around it.
	lists int
	// literals are the strings that are quoted in the nearest CEL rule that has failed.
	literals []string
}

// valid draws a value, and then changes it until it passes validation. It keeps each change that adds no problem.
func (d *drawer) valid(n *node, at place) (any, error) {
	if failures := d.failures[n]; len(failures) > 1 {
		return nil, failures[0]
	}
	value, err := d.first(n, at, 0)
	if err != nil {
		return nil, err
	}
	problems := n.problems(value)
	if len(problems) > 0 && len(n.literals) > 0 {
		at.literals = n.literals
	}
	for try := 1; len(problems) > 0; try++ {
		if try == maxTries+4*len(n.fields) || d.budget < 0 {
			if d.lenient {
				break
			}
			err := fmt.Errorf("no random value of %s was valid: %s", cmp.Or(n.path, "the object"), problems[0].ErrorBody())
			d.failures[n] = append(d.failures[n], err)
			return nil, err
		}
		if other, err := d.another(n, at, value, try); err == nil {
			if left := n.problems(other); len(left) <= len(problems) {
				value, problems = other, left
			}
		}
	}
	return value, nil
}

func (d *drawer) first(n *node, at place, try int) (any, error) {
	d.budget--
	switch {
	case len(n.openAPI.Enum) > 0:
		return runtime.DeepCopyJSONValue(Pick(d.Rand, n.openAPI.Enum...)), nil
	case n.XIntOrString:
		return Pick[any](d.Rand, integer(d.Rand, n.openAPI), fmt.Sprint(d.IntN(101), "%"), quantity(d.Rand), d.intOrStringText(n, at, try)), nil
	case n.Type == "string":
		return d.text(n, at, try), nil
	case n.Type == "array":
		return d.list(n, at)
	case n.Type == "object":
		return d.object(n, at)
	case n.Type == "":
		return d.anything(2), nil
	}
	return Scalar(d.Rand, n.openAPI), nil
}

// another changes one field of an object, and draws anything else afresh.
func (d *drawer) another(n *node, at place, value any, try int) (any, error) {
	object, isObject := value.(map[string]any)
	if !isObject || len(n.fields) == 0 || len(n.openAPI.Enum) > 0 {
		return d.first(n, at, try)
	}
	if try%(maxTries/2) == 0 {
		// Some rules are met only by several changes at once, so start again with only the required fields.
		defer func(density float64) { d.density = density }(d.density)
		d.density = 0
		return d.first(n, at, try)
	}
	object = maps.Clone(object)
	f := Pick(d.Rand, n.fields...)
	if _, set := object[f.name]; set && !n.requires(f) && d.IntN(4) > 0 {
		delete(object, f.name)
		return object, nil
	}
	return object, d.set(object, n, f, at)
}

func (n *node) requires(f *node) bool {
	return slices.Contains(n.openAPI.Required, f.name) || n.isResource() && slices.Contains(resourceFields, f.name)
}

var resourceFields = []string{"apiVersion", "kind", "metadata"}

func (d *drawer) set(object map[string]any, parent, f *node, at place) (err error) {
	var value any
	switch {
	case parent.isResource() && f.name == "metadata":
		value = d.metadata(f, at)
	case parent.isResource() && slices.Contains(resourceFields, f.name) && (parent.path == "" || len(f.openAPI.Enum) == 0 && f.rules == nil):
		return nil
	case f.Nullable && len(f.openAPI.Enum) == 0 && d.IntN(8) == 0:
	default:
		if value, err = d.valid(f, at); err != nil {
			return err
		}
	}
	object[f.name] = value
	return nil
}

func (d *drawer) metadata(n *node, at place) map[string]any {
	name := Word(d.Rand)
	if len(at.literals) > 0 {
		name = Pick(d.Rand, at.literals...)
	}
	for _, f := range n.fields {
		for try := 0; f.name == "name" && try < maxTries && len(f.problems(name))+len(validation.IsDNS1123Subdomain(name)) > 0; try++ {
			if value, err := d.valid(f, at); err == nil {
				name = fmt.Sprint(value)
			}
		}
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		name = Word(d.Rand)
	}
	return map[string]any{"name": name}
}

func (d *drawer) object(n *node, at place) (map[string]any, error) {
	object := map[string]any{}
	if n.isResource() {
		object["metadata"] = map[string]any{"name": Word(d.Rand)}
	}
	if n.XEmbeddedResource && n.path != "" {
		object["apiVersion"], object["kind"] = "example.com/v1", "Example"
	}
	for _, f := range n.fields {
		// An object with no spec would test little.
		if n.requires(f) || n.path == "" && f.name == "spec" || d.Float64() < d.density {
			if err := d.set(object, n, f, at); err != nil && n.requires(f) {
				return nil, err
			}
		}
	}
	at.lists++
	switch {
	case n.element != nil:
		for range d.length(n.openAPI.MinProperties, n.openAPI.MaxProperties, at) {
			value, err := d.valid(n.element, at)
			if err != nil || d.budget < 0 {
				break
			}
			object[d.key(at)] = value
		}
	case n.XPreserveUnknownFields && d.IntN(4) > 0:
		object["x"+Word(d.Rand)] = d.anything(2)
	}
	for _, name := range n.openAPI.Required {
		if _, set := object[name]; !set && n.element != nil {
			value, err := d.valid(n.element, at)
			if err != nil {
				return nil, err
			}
			object[name] = value
		}
	}
	return object, nil
}

func (d *drawer) key(at place) string {
	if len(at.literals) > 0 && d.IntN(2) == 0 {
		return Pick(d.Rand, at.literals...)
	}
	return Pick(d.Rand, "", "", "", "example.com/") + Word(d.Rand)
}

func (d *drawer) list(n *node, at place) ([]any, error) {
	at.lists++
	items, seen := []any{}, map[string]bool{}
	for range d.length(n.openAPI.MinItems, n.openAPI.MaxItems, at) {
		item, err := d.valid(n.element, at)
		if err != nil || d.budget < 0 {
			break
		}
		if n.XListType != nil && *n.XListType != "atomic" {
			identity := n.identity(item)
			if seen[identity] {
				continue
			}
			seen[identity] = true
		}
		items = append(items, item)
	}
	return items, nil
}

// identity returns what no two items of a set or a keyed list may share.
func (n *node) identity(item any) string {
	item = n.element.withDefaults(item)
	if object, ok := item.(map[string]any); ok && len(n.XListMapKeys) > 0 {
		maps.DeleteFunc(object, func(name string, _ any) bool { return !slices.Contains(n.XListMapKeys, name) })
	}
	return jsontree.Text(item)
}

// length is lower for lists within lists, as their sizes multiply.
func (d *drawer) length(least, most *int64, at place) int64 {
	n := 1 + d.Int64N(int64(max(1, 4-at.lists)))
	if d.IntN(8) == 0 {
		n = 0
	}
	if most != nil {
		n = min(n, *most)
	}
	if least != nil {
		n = max(n, min(*least, maxLeast))
	}
	return n
}

func (d *drawer) text(n *node, at place, try int) string {
	switch suggested := suggestedBy(d.Rand, n.name); {
	case try < 2 && suggested != "" && d.IntN(10) > 0:
		return suggested
	case try > 0 && len(n.patterns) > 0 && d.IntN(2) == 0:
		return matching(d.Rand, Pick(d.Rand, n.patterns...))
	case len(at.literals) > 0 && d.IntN(3) == 0:
		return Pick(d.Rand, at.literals...)
	case try > 0 && d.IntN(3) == 0:
		return CommonForm(d.Rand)
	}
	return text(d.Rand, n.openAPI)
}

// intOrStringText avoids the pattern at first: that of a quantity allows exponents that nobody writes.
func (d *drawer) intOrStringText(n *node, at place, try int) string {
	if n.openAPI.Pattern != "" && try < maxTries/2 {
		return quantity(d.Rand)
	}
	return d.text(n, at, try)
}

// anything returns a value for a place that has no schema.
func (d *drawer) anything(depth int) any {
	if depth > 0 && d.IntN(2) == 0 {
		return Pick[any](d.Rand, map[string]any{Word(d.Rand): d.anything(depth - 1)}, []any{d.anything(depth - 1), d.anything(0)})
	}
	return Pick[any](d.Rand, Word(d.Rand), CommonForm(d.Rand), d.Int64N(100), 0.5, d.IntN(2) == 0)
}
