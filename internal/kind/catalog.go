package kind

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// Catalog is everything that one binary can serve.
type Catalog struct {
	// Name is the name of the binary.
	Name string
	// Scheme holds the kinds, the meta types of an API server and Scale.
	Scheme  *runtime.Scheme
	OpenAPI common.GetOpenAPIDefinitions
	Kinds   []*Kind

	models map[string]common.OpenAPIDefinition
}

// NewCatalog checks a declaration and reports all its mistakes together.
func NewCatalog(name string, addToScheme func(*runtime.Scheme) error, openAPI common.GetOpenAPIDefinitions, declarations []Declaration) (*Catalog, error) {
	c := &Catalog{Name: name, Scheme: runtime.NewScheme(), OpenAPI: openAPI}
	var mistakes []string
	if len(validation.IsDNS1035Label(name)) > 0 {
		mistakes = append(mistakes, fmt.Sprintf("Name is %q: give the name of the binary, in lower-case letters, digits and '-'", name))
	}
	if len(declarations) == 0 {
		mistakes = append(mistakes, "Resources is empty: declare at least one kind")
	}
	if openAPI == nil {
		mistakes = append(mistakes, "OpenAPI is nil: give the generated GetOpenAPIDefinitions")
	} else {
		c.models = openAPI(spec.MustCreateRef)
	}
	if addToScheme == nil {
		mistakes = append(mistakes, "AddToScheme is nil: give the function that registers the types")
	} else if err := addToScheme(c.Scheme); err != nil {
		mistakes = append(mistakes, "AddToScheme failed: "+err.Error())
	}
	addServerTypes(c.Scheme)
	for i, declaration := range declarations {
		if declaration == nil {
			mistakes = append(mistakes, fmt.Sprintf("Resources[%d] is nil", i))
			continue
		}
		k := declaration.declared()
		for _, mistake := range c.add(&k) {
			mistakes = append(mistakes, k.HubType.Name()+": "+mistake)
		}
	}
	if len(mistakes) > 0 {
		return nil, errors.New("the API is declared wrongly:\n  - " + strings.Join(mistakes, "\n  - "))
	}
	return c, nil
}

func addServerTypes(scheme *runtime.Scheme) {
	core := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, core)
	scheme.AddUnversionedTypes(core, &metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{}, &metav1.APIResourceList{})
	scheme.AddKnownTypes(autoscalingv1.SchemeGroupVersion, &autoscalingv1.Scale{})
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
