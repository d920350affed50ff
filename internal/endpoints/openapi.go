package endpoints

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/klauspost/compress/gzhttp"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/kind"
)

const openAPIV2Path, openAPIV3Path = "/openapi/v2", "/openapi/v3"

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

// PublishDocuments adds those kinds' documents to a server that is prepared to run.
//
// The generic server would keep each document as Go structs, at six times the size of its JSON,
// and parse it whole to make protobuf. Here each kind's part becomes JSON as soon as it is built.
func PublishDocuments(s *genericapiserver.GenericAPIServer, c Config) {
	mux := s.Handler.NonGoRestfulMux
	var all []documentedVersion
	v3 := map[string]*document{}
	for _, group := range c.Catalog.Groups() {
		for _, gv := range c.Catalog.GroupVersions(group) {
			var own []documentedVersion
			for _, k := range c.Catalog.Kinds {
				if c.serves(k, gv) && k.Documents() != nil {
					own = append(own, documentedVersion{k.Documents(), gv.Version})
				}
			}
			if path := "apis/" + gv.String(); len(own) > 0 {
				all, v3[path] = append(all, own...), newDocument("v3", func() ([]byte, error) { return buildV3(own) }, handler3.ToV3ProtoBinary)
				s.OpenAPIV3VersionedService.DeleteGroupVersion("apis/" + group)
				s.OpenAPIV3VersionedService.DeleteGroupVersion(path)
				mux.UnlistedHandle(openAPIV3Path+"/"+path, v3[path])
			}
		}
	}
	if len(all) == 0 {
		return
	}
	mux.Unregister(openAPIV2Path)
	mux.Handle(openAPIV2Path, gzhttp.GzipHandler(newDocument("v2", func() ([]byte, error) { return buildV2(s.StaticOpenAPISpec, all) }, v2Protobuf)))
	mux.Unregister(openAPIV3Path)
	mux.Handle(openAPIV3Path, newDocument("v3", func() ([]byte, error) { return buildV3Index(s.OpenAPIV3VersionedService, v3) }, nil))
}

// documentedVersion is one kind at one version.
type documentedVersion struct {
	kind.Documents
	version string
}

// section is a part of a document, such as its paths, with each member as JSON.
type section map[string]json.RawMessage

// addNew encodes the members that a section lacks. Those that it has are the same for every kind, as ObjectMeta is.
func addNew[T any](s section, members map[string]T) (err error) {
	for name, member := range members {
		if s[name] == nil {
			if s[name], err = json.Marshal(member); err != nil {
				return err
			}
		}
	}
	return nil
}

func buildV2(static *spec.Swagger, kinds []documentedVersion) ([]byte, error) {
	paths, definitions, parameters := section{}, section{}, section{}
	for _, k := range kinds {
		part, err := k.V2(k.version)
		if err != nil {
			return nil, err
		}
		part.Definitions = handler.PruneDefaults(part.Definitions)
		if part, err = builder.MergeSpecs(static, part); err != nil {
			return nil, err
		}
		if err := errors.Join(addNew(paths, part.Paths.Paths), addNew(definitions, part.Definitions), addNew(parameters, part.Parameters)); err != nil {
			return nil, err
		}
	}
	text, err := static.MarshalJSON()
	var whole map[string]any
	if err := errors.Join(err, json.Unmarshal(text, &whole)); err != nil {
		return nil, err
	}
	whole["paths"], whole["definitions"], whole["parameters"] = paths, definitions, parameters
	return json.Marshal(whole)
}

// v2Protobuf converts one member of a section at a time. Protobuf reads messages that follow each other as one.
func v2Protobuf(text []byte) ([]byte, error) {
	var rest section
	if err := json.Unmarshal(text, &rest); err != nil {
		return nil, err
	}
	var parts [][]byte
	convert := func(document any) error {
		text, err := json.Marshal(document)
		if err == nil {
			text, err = handler.ToProtoBinary(text)
		}
		parts = append(parts, text)
		return err
	}
	for _, name := range []string{"paths", "definitions", "parameters"} {
		var members section
		if err := json.Unmarshal(rest[name], &members); err != nil {
			return nil, err
		}
		rest[name] = json.RawMessage("{}")
		for _, key := range slices.Sorted(maps.Keys(members)) {
			part := map[string]any{"swagger": rest["swagger"], "info": rest["info"], "paths": section{}}
			part[name] = section{key: members[key]}
			if err := convert(part); err != nil {
				return nil, err
			}
		}
	}
	err := convert(rest)
	return bytes.Join(parts, nil), err
}

func buildV3(kinds []documentedVersion) ([]byte, error) {
	paths, schemas := section{}, section{}
	whole := map[string]any{"paths": paths, "components": map[string]section{"schemas": schemas}}
	for _, k := range kinds {
		part, err := k.V3(k.version)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(addNew(paths, part.Paths.Paths), addNew(schemas, part.Components.Schemas)); err != nil {
			return nil, err
		}
		whole["openapi"], whole["info"] = part.Version, part.Info
	}
	return json.Marshal(whole)
}

// buildV3Index adds documents, by their paths, to the index of those that the generic server has.
func buildV3Index(generic *handler3.OpenAPIService, documents map[string]*document) ([]byte, error) {
	var index handler3.OpenAPIV3Discovery
	answer := httptest.NewRecorder()
	generic.HandleDiscovery(answer, httptest.NewRequest(http.MethodGet, openAPIV3Path, nil))
	if err := json.Unmarshal(answer.Body.Bytes(), &index); err != nil {
		return nil, err
	}
	for path, d := range documents {
		if _, err := d.json(); err != nil {
			return nil, err
		}
		index.Paths[path] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: openAPIV3Path + "/" + path + "?hash=" + d.hash}
	}
	return json.Marshal(index)
}
