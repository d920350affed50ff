package oldcrds

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/treediff"
)

// SchemaDifferences names the places at which two versions would treat an object differently.
func SchemaDifferences(a, b crdVersion) []string {
	schemaOf := func(v crdVersion) crdVersion {
		return crdVersion{Schema: v.Schema, Subresources: v.Subresources, SelectableFields: v.SelectableFields}
	}
	return treediff.Paths(differences(schemaOf(a), schemaOf(b)))
}

// differences leaves out descriptions, which releases often strip to fit an annotation.
func differences[T crdVersion | definition](a, b T) []treediff.Difference {
	tree := func(value T) (tree any) {
		encoded, _ := json.Marshal(value) // It came from JSON.
		_ = json.Unmarshal(encoded, &tree)
		return tree
	}
	return slices.DeleteFunc(treediff.Compare(tree(a), tree(b)), func(d treediff.Difference) bool {
		_, wasText := d.Before.(string)
		_, isText := d.After.(string)
		return (wasText || isText) && strings.HasSuffix(d.Path, ".description")
	})
}

// definition is what a CRD says about its kind, apart from conversion and which versions it serves.
type definition struct {
	Names    apiextensionsv1.CustomResourceDefinitionNames `json:"names"`
	Scope    apiextensionsv1.ResourceScope                 `json:"scope"`
	Versions map[string]crdVersion                         `json:"versions"`
}

func definitionOf(c *crd) definition {
	d := definition{Names: c.Spec.Names, Scope: c.Spec.Scope, Versions: map[string]crdVersion{}}
	for _, v := range c.Spec.Versions {
		v.Served = false
		d.Versions[v.Name] = v
	}
	return d
}

// changesWithoutEffect names what an update changes to something other than the kind has.
// A difference that was there before is no change: the kind may have moved on. old is nil on create.
func changesWithoutEffect(k *kind.Kind, old, updated *crd) []string {
	if k.CRD == nil {
		before := missingFromGoTypes(k, old)
		return slices.DeleteFunc(missingFromGoTypes(k, updated), func(path string) bool { return slices.Contains(before, path) })
	}
	wrong := differences(definitionOf(k.CRD), definitionOf(updated))
	if old == nil {
		return treediff.Paths(wrong)
	}
	changes := differences(definitionOf(old), definitionOf(updated))
	return treediff.Paths(slices.DeleteFunc(wrong, func(d treediff.Difference) bool {
		return !slices.ContainsFunc(changes, func(change treediff.Difference) bool {
			return objectpath.Within(change.Path, d.Path) || objectpath.Within(d.Path, change.Path)
		})
	}))
}

// missingFromGoTypes names the versions and fields that a CRD has and a kind lacks.
func missingFromGoTypes(k *kind.Kind, c *crd) (missing []string) {
	if c == nil {
		return nil
	}
	var walk func(version string, path objectpath.Path, schema *apiextensionsv1.JSONSchemaProps)
	walk = func(version string, path objectpath.Path, schema *apiextensionsv1.JSONSchemaProps) {
		if k.Schema(version, path) == nil {
			missing = append(missing, path.String()+" of "+version)
			return
		}
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			walk(version, append(slices.Clip(path), objectpath.Segment{Name: name}), new(schema.Properties[name]))
		}
		if schema.Items != nil && schema.Items.Schema != nil {
			walk(version, append(slices.Clip(path), objectpath.Segment{Items: objectpath.EachItem}), schema.Items.Schema)
		}
	}
	for _, v := range c.Spec.Versions {
		if k.Version(v.Name) == nil {
			missing = append(missing, "versions."+v.Name)
		} else if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			walk(v.Name, nil, v.Schema.OpenAPIV3Schema)
		}
	}
	return missing
}
