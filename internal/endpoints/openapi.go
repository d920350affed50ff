package endpoints

import (
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/cached"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/kind"
)

// SelfDocumented returns the paths that the generic server must leave out of its
// OpenAPI documents, as their kinds bring their own.
func SelfDocumented(catalog *kind.Catalog) (prefixes []string) {
	for _, k := range catalog.Kinds {
		if k.Documents() != nil {
			prefixes = append(prefixes, "/apis/"+k.Group+"/")
		}
	}
	return prefixes
}

// PublishDocuments adds those to a server that is prepared to run. They are built
// when first asked for, as a large schema takes long.
func PublishDocuments(s *genericapiserver.GenericAPIServer, c Config) {
	var all []func() (*spec.Swagger, error)
	for _, group := range c.Catalog.Groups() {
		for _, gv := range c.Catalog.GroupVersions(group) {
			var own []func() (*spec3.OpenAPI, error)
			for _, k := range c.Catalog.Kinds {
				if documents := k.Documents(); documents != nil && c.serves(k, gv) {
					own = append(own, func() (*spec3.OpenAPI, error) { return documents.V3(gv.Version) })
					all = append(all, func() (*spec.Swagger, error) { return documents.V2(gv.Version) })
				}
			}
			if len(own) > 0 {
				s.OpenAPIV3VersionedService.DeleteGroupVersion("apis/" + group)
				s.OpenAPIV3VersionedService.UpdateGroupVersionLazy("apis/"+gv.String(), merged(own, builder.MergeSpecsV3))
			}
		}
	}
	if len(all) == 0 {
		return
	}
	s.OpenAPIVersionedService.UpdateSpecLazy(merged(all, func(documents ...*spec.Swagger) (*spec.Swagger, error) {
		for _, document := range documents {
			document.Definitions = handler.PruneDefaults(document.Definitions)
		}
		return builder.MergeSpecs(s.StaticOpenAPISpec, documents...)
	}))
}

func merged[T any](parts []func() (T, error), merge func(...T) (T, error)) cached.Value[T] {
	return cached.Once(cached.Func(func() (whole T, etag string, err error) {
		documents := make([]T, len(parts))
		for i, build := range parts {
			if documents[i], err = build(); err != nil {
				return whole, "", err
			}
		}
		whole, err = merge(documents...)
		return whole, "unchanging", err
	}))
}
