package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Converter converts the objects of one CRD. It is safe for concurrent use.
type Converter struct {
	kind               schema.GroupKind
	versions           []*version
	byName             map[string]*version
	steps              []Step
	canFail, readsMeta bool
}

type version struct {
	name   string
	index  int
	schema *structuralschema.Structural
	root   *fieldSchema
	edges  []*edge
	// isStorage is set for the CRD's storage version.
	isStorage bool
	// outward lists every edge that leads away from this version, nearest first.
	outward []*edge
	// allHints caches the result of schemaWithAllHints.
	allHints struct {
		sync.Once
		schema *fieldSchema
	}
}

func (c *Converter) version(name string) *version {
	v := c.byName[name]
	if v == nil {
		panic(fmt.Sprintf("%s has no version %q", c.kind, name))
	}
	return v
}

// Has reports whether the CRD has a version.
func (c *Converter) Has(version string) bool { return c.byName[version] != nil }

// Steps returns every step: those of the Conversion, those given as functions, and
// then those that join the remaining versions to their neighbours, older to newer.
func (c *Converter) Steps() []Step { return c.steps }

func (v *version) outwardEdges() []*edge {
	edges := slices.Clone(v.edges)
	for i := 0; i < len(edges); i++ {
		for _, e := range edges[i].to.edges {
			if e != edges[i].back {
				edges = append(edges, e)
			}
		}
	}
	return edges
}

func (v *version) reaches(other *version) bool {
	return slices.ContainsFunc(v.outwardEdges(), func(e *edge) bool { return e.to == other })
}

var versionName = regexp.MustCompile(`^v(\d+)(?:(alpha|beta)(\d+))?$`)

// compareVersions orders by age: v1alpha1, v1beta1, v1, v2alpha1, v2, and then
// other names. Kubernetes orders by priority, which puts v2alpha1 before v1.
func compareVersions(a, b string) int {
	rank := func(name string) []int {
		parts := versionName.FindStringSubmatch(name)
		if parts == nil {
			return []int{1}
		}
		major, _ := strconv.Atoi(parts[1])
		minor, _ := strconv.Atoi(parts[3])
		return []int{0, major, slices.Index([]string{"alpha", "beta", ""}, parts[2]), minor}
	}
	return cmp.Or(slices.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}
