package aggregation

import (
	"maps"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/kind"
)

// DescribeKindsAtProbes adds a path to /openapi/v2 for each group's OpenAPIProbe, which refers to the group's kinds.
//
// Until it restarts, a kube-apiserver fetches no such document for an APIService that began as a
// CRD's. From the probe's it keeps the paths under the probe, and the definitions that these use.
// Replacing the group's APIServices would bring their paths too, but fails reads for a moment.
func DescribeKindsAtProbes(document *spec.Swagger, catalog *kind.Catalog) {
	groupOf := map[metav1.GroupKind]string{}
	for _, k := range catalog.Kinds {
		groupOf[metav1.GroupKind{Group: k.Group, Kind: k.Name}] = k.Group
		groupOf[metav1.GroupKind{Group: k.Group, Kind: k.ListName}] = k.Group
	}
	kinds := map[string][]spec.Schema{}
	for _, name := range slices.Sorted(maps.Keys(document.Definitions)) {
		var identities []metav1.GroupKind
		if document.Definitions[name].Extensions.GetObject(gvkExtension, &identities) != nil || len(identities) == 0 {
			continue
		}
		if group, ok := groupOf[identities[0]]; ok {
			kinds[group] = append(kinds[group], *spec.RefSchema("#/definitions/" + name))
		}
	}

	// The paths may be shared with the document of the built-in kinds.
	paths := &spec.Paths{Paths: map[string]spec.PathItem{}}
	if document.Paths != nil {
		maps.Copy(paths.Paths, document.Paths.Paths)
	}
	for group, references := range kinds {
		paths.Paths["/apis/"+OpenAPIProbe(group).String()+"/"] = spec.PathItem{PathItemProps: spec.PathItemProps{Get: &spec.Operation{OperationProps: spec.OperationProps{
			Description: "An API without resources. It keeps the kinds of " + group + " in this document.",
			Responses: &spec.Responses{ResponsesProps: spec.ResponsesProps{
				StatusCodeResponses: map[int]spec.Response{http.StatusOK: {ResponseProps: spec.ResponseProps{Description: "OK"}}},
				Default:             &spec.Response{ResponseProps: spec.ResponseProps{Description: "Never sent.", Schema: spec.ComposedSchema(references...)}},
			}},
		}}}}
	}
	document.Paths = paths
}
