package kind

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/kube-openapi/pkg/common"
)

// Catalog is everything that one binary can serve.
type Catalog struct {
	// Name is the name of the binary.
	Name   string
	Scheme *Scheme
	// OpenAPI has the models of the meta types, and of the kinds without Documents.
	OpenAPI common.GetOpenAPIDefinitions
	Kinds   []*Kind
}

// Declaration is what NewCatalog takes: a *Kind, or a DeclareFunc.
type Declaration interface {
	declare(GoTypes) (*Kind, []string)
}

// GoTypes is what a program gives beside its declarations. Either may be nil.
type GoTypes struct {
	Scheme  *runtime.Scheme
	OpenAPI common.GetOpenAPIDefinitions
}

// DeclareFunc makes a kind once the catalog is built. With mistakes, the kind may be nil.
type DeclareFunc func(GoTypes) (k *Kind, mistakes []string)

func (f DeclareFunc) declare(types GoTypes) (*Kind, []string) { return f(types) }

func (k *Kind) declare(GoTypes) (*Kind, []string) { return k, nil }

func emptyCatalog(name string) *Catalog {
	return &Catalog{Name: name, Scheme: &Scheme{Scheme: runtime.NewScheme(), kinds: map[schema.GroupKind]*Kind{}}, OpenAPI: apiextensionsopenapi.GetOpenAPIDefinitions}
}

// NewCatalog checks a declaration and reports all its mistakes together. Only
// kinds with Go types need addToScheme and openAPI.
func NewCatalog(name string, addToScheme func(*runtime.Scheme) error, openAPI common.GetOpenAPIDefinitions, declarations []Declaration) (*Catalog, error) {
	c := emptyCatalog(name)
	var mistakes []string
	if len(validation.IsDNS1035Label(name)) > 0 {
		mistakes = append(mistakes, fmt.Sprintf("Name is %q: give the name of the binary, in lower-case letters, digits and '-'", name))
	}
	if len(declarations) == 0 {
		mistakes = append(mistakes, "Resources is empty: declare at least one kind")
	}
	types := GoTypes{OpenAPI: openAPI}
	if openAPI != nil {
		c.OpenAPI = openAPI
	}
	if addToScheme != nil {
		types.Scheme = c.Scheme.Scheme
		if err := addToScheme(types.Scheme); err != nil {
			mistakes = append(mistakes, "AddToScheme failed: "+err.Error())
		}
	}
	c.Scheme.addServerTypes()
	for i, declaration := range declarations {
		if declaration == nil {
			mistakes = append(mistakes, fmt.Sprintf("Resources[%d] is nil", i))
			continue
		}
		k, own := declaration.declare(types)
		if k != nil {
			for _, other := range c.Kinds {
				own = append(own, clashes(k, other)...)
			}
			c.Kinds = append(c.Kinds, k)
		}
		for _, mistake := range own {
			if !slices.Contains(mistakes, mistake) {
				mistakes = append(mistakes, mistake)
			}
		}
	}
	if len(mistakes) > 0 {
		return nil, errors.New("the API is declared wrongly:\n  - " + strings.Join(mistakes, "\n  - "))
	}
	for _, k := range c.Kinds {
		c.Scheme.add(k)
	}
	return c, nil
}

// clashes keeps a name from meaning two kinds of one group.
func clashes(k, other *Kind) (mistakes []string) {
	switch {
	case k.Group != other.Group:
		return nil
	case k.Name == other.Name:
		return []string{fmt.Sprintf("%s: %s is declared twice", k.Name, k.GroupKind())}
	case (k.Documents() == nil) != (other.Documents() == nil):
		return []string{fmt.Sprintf("the group %s has kinds from Go types and kinds from CRD files: give each sort a group of its own", k.Group)}
	}
	for _, name := range append(k.names(), k.Name, k.ListName) {
		if slices.Contains(append(other.names(), other.Name, other.ListName), name) {
			mistakes = append(mistakes, fmt.Sprintf("%s: the name %q also stands for %s", k.Name, name, other.Name))
		}
	}
	return mistakes
}

// Groups returns the catalog's API groups in the order declared.
func (c *Catalog) Groups() []string {
	var groups []string
	for _, k := range c.Kinds {
		if !slices.Contains(groups, k.Group) {
			groups = append(groups, k.Group)
		}
	}
	return groups
}

// GroupVersions returns the versions at which a group has any kind, in the
// order in which Kubernetes prefers them.
func (c *Catalog) GroupVersions(group string) []schema.GroupVersion {
	var all []schema.GroupVersion
	for _, k := range c.Kinds {
		for _, v := range k.Versions {
			if gv := k.GroupVersion(v.Name); k.Group == group && !slices.Contains(all, gv) {
				all = append(all, gv)
			}
		}
	}
	slices.SortFunc(all, func(a, b schema.GroupVersion) int {
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})
	return all
}

// Find returns the kind that a user means by a plural, singular, kind or short
// name, with or without ".GROUP".
func (c *Catalog) Find(name string) (*Kind, error) {
	wanted := schema.ParseGroupResource(strings.ToLower(name))
	var all, matches []string
	var found *Kind
	for _, k := range c.Kinds {
		all = append(all, k.GroupResource().String())
		if slices.Contains(k.names(), wanted.Resource) && (wanted.Group == "" || wanted.Group == k.Group) {
			found, matches = k, append(matches, k.GroupResource().String())
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("unknown resource %q: use one of %s", name, strings.Join(all, ", "))
	case 1:
		return found, nil
	default:
		return nil, fmt.Errorf("resource %q is ambiguous: use one of %s", name, strings.Join(matches, ", "))
	}
}
