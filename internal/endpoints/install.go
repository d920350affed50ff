// Package endpoints serves a catalog's kinds: one store and watch cache for each
// resource, and on top of it each version's resource, /status and /scale.
//
// The handlers of k8s.io/apiserver parse a request and hand over the object as
// its version shows it. This package adapts them, the generic store and the
// admission plugins to the stages in package write.
package endpoints

import (
	"context"
	"fmt"
	"slices"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	genericapi "k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store"
	"github.com/strata/strata/internal/store/atrest"
)

// Config is what Install needs from the server.
type Config struct {
	Catalog   *kind.Catalog
	Served    func(k *kind.Kind, version string) bool
	OpenStore func(*kind.Kind) (*store.Store, error)
	// RESTOptions has what all resources share, and no storage.
	RESTOptions generic.RESTOptions
	// Admission may be nil.
	Admission admission.Interface
	// Serializer encodes stored objects, hub objects and their lists at the version asked for.
	Serializer runtime.NegotiatedSerializer
	// LoadMetadata fills in all of a stored object's metadata.
	LoadMetadata func(*atrest.Object) error
	// DeferRows reports whether it will add a list's rows to the request's table by itself.
	DeferRows func(ctx context.Context, list *atrest.List, version string) (bool, error)

	MaxRequestBodyBytes int64
	MinRequestTimeout   time.Duration
}

func (c *Config) serves(k *kind.Kind, gv schema.GroupVersion) bool {
	return k.Group == gv.Group && k.Version(gv.Version) != nil && c.Served(k, gv.Version)
}

// Install adds the routes and the discovery of every served version to s. The
// server's handler chain must end in WithRequestDetails.
func Install(s *genericapiserver.GenericAPIServer, c Config) error {
	var resources []*resource
	for _, k := range c.Catalog.Kinds {
		if !slices.ContainsFunc(k.Versions, func(v kind.Version) bool { return c.Served(k, v.Name) }) {
			continue
		}
		r, err := newResource(&c, k, s.EquivalentResourceRegistry)
		if err != nil {
			return err
		}
		s.RegisterDestroyFunc(r.store.Destroy)
		resources = append(resources, r)
	}
	for _, group := range c.Catalog.Groups() {
		listing := metav1.APIGroup{Name: group}
		for _, gv := range c.Catalog.GroupVersions(group) {
			served := slices.DeleteFunc(slices.Clone(resources), func(r *resource) bool { return !c.serves(r.kind, gv) })
			if len(served) == 0 {
				continue
			}
			if err := installVersion(s, &c, gv, served); err != nil {
				return fmt.Errorf("cannot serve %s: %w", gv, err)
			}
			listing.Versions = append(listing.Versions, metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version})
		}
		if len(listing.Versions) > 0 {
			listing.PreferredVersion = listing.Versions[0]
			s.DiscoveryGroupManager.AddGroup(listing)
			s.Handler.GoRestfulContainer.Add(discovery.NewAPIGroupHandler(s.Serializer, listing).WebService())
		}
	}
	return nil
}

func installVersion(s *genericapiserver.GenericAPIServer, c *Config, gv schema.GroupVersion, resources []*resource) error {
	storage := map[string]rest.Storage{}
	var kinds []*kind.Kind
	for _, r := range resources {
		version := r.kind.Version(gv.Version)
		kinds = append(kinds, r.kind)
		at := endpoint{resource: r, version: version}
		storage[r.kind.Plural] = &objectREST{Store: r.store, at: at}
		if version.HasStatus {
			storage[r.kind.Plural+"/"+kind.StatusSubresource] = &statusREST{at: at}
		}
		if version.Scale != nil {
			storage[r.kind.Plural+"/"+kind.ScaleSubresource] = &scaleREST{at: at}
		}
	}
	scheme := c.Catalog.Scheme
	routes := genericapi.APIGroupVersion{
		Root:                   genericapiserver.APIGroupPrefix,
		GroupVersion:           gv,
		Storage:                storage,
		OptionsExternalVersion: &schema.GroupVersion{Version: "v1"},

		Serializer:      newViewSerializer(c.Serializer, scheme, kinds, gv.Version),
		ParameterCodec:  metav1.ParameterCodec,
		Convertor:       selectorConvertor{ObjectConvertor: scheme, kinds: kinds},
		UnsafeConvertor: noConversion{scheme},
		TypeConverter:   noFields{},
		Creater:         scheme,
		Defaulter:       scheme,
		Typer:           scheme,
		Namer:           meta.NewAccessor(),

		ConvertabilityChecker:      scheme,
		EquivalentResourceRegistry: s.EquivalentResourceRegistry,
		Authorizer:                 s.Authorizer,
		MinRequestTimeout:          c.MinRequestTimeout,
		MaxRequestBodyBytes:        c.MaxRequestBodyBytes,
	}
	if c.Admission != nil {
		routes.Admit = handlersAdmission{c.Admission, scheme}
	}
	listed, _, err := routes.InstallREST(s.Handler.GoRestfulContainer)
	if err != nil {
		return err
	}
	if kinds[0].QualifiedInDiscovery {
		qualifyKinds(listed, gv)
	}
	s.AggregatedDiscoveryGroupManager.AddGroupVersion(gv.Group, apidiscoveryv2.APIVersionDiscovery{
		Version: gv.Version, Resources: listed, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent,
	})
	return nil
}

// qualifyKinds gives each kind its group and version, as discovery does for a CRD.
func qualifyKinds(listed []apidiscoveryv2.APIResourceDiscovery, gv schema.GroupVersion) {
	qualify := func(gvk *metav1.GroupVersionKind) {
		if gvk != nil && gvk.Version == "" {
			gvk.Group, gvk.Version = gv.Group, gv.Version
		}
	}
	for _, r := range listed {
		qualify(r.ResponseKind)
		for _, subresource := range r.Subresources {
			qualify(subresource.ResponseKind)
		}
	}
}
