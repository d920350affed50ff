// Package liveservers keeps a record in etcd of each running server: what it
// writes, serves and can read. A record lies under a lease, so it goes when its
// server does.
package liveservers

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/kind"
)

// Server is the record of one running server. Its JSON form is stored, and is
// read by older and newer builds during a rollout.
type Server struct {
	// ID names the server to people. Use one that its successor after a crash
	// shares and no other live server does, such as HOSTNAME:PORT.
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// Resources is keyed by PLURAL.GROUP.
	Resources map[string]Resource `json:"resources"`
}

// Resource is how one server treats one resource.
type Resource struct {
	StorageVersion    string           `json:"storageVersion"`
	ServedVersions    []string         `json:"servedVersions"`
	DecodableVersions []string         `json:"decodableVersions"`
	WriteKey          encryption.Key   `json:"writeKey"`
	ReadKeys          []encryption.Key `json:"readKeys"`

	Kind  string `json:"kind"`
	Scope string `json:"scope"`
	// Definition and Fields are the kind's SourceDigest and FieldsDigest.
	Definition string `json:"definition,omitempty"`
	Fields     string `json:"fields,omitempty"`
}

// Describe returns the record of a server that starts now and encrypts nothing.
func Describe(id string, catalog *kind.Catalog, storageVersion func(*kind.Kind) string, served func(k *kind.Kind, version string) bool) Server {
	server := Server{ID: id, Started: time.Now().UTC().Truncate(time.Second), Resources: map[string]Resource{}}
	for _, k := range catalog.Kinds {
		scope := "Namespaced"
		if k.ClusterScoped {
			scope = "Cluster"
		}
		server.Resources[k.GroupResource().String()] = Resource{
			Kind:              k.Name,
			Scope:             scope,
			Definition:        k.SourceDigest(),
			StorageVersion:    storageVersion(k),
			ServedVersions:    slices.DeleteFunc(k.VersionNames(), func(v string) bool { return !served(k, v) }),
			DecodableVersions: k.VersionNames(),
			WriteKey:          encryption.Identity,
			ReadKeys:          []encryption.Key{encryption.Identity},
		}
	}
	return server
}

// Serves reports whether the server serves any resource at a group's version.
func (s Server) Serves(gv schema.GroupVersion) bool {
	for name, resource := range s.Resources {
		if schema.ParseGroupResource(name).Group == gv.Group && slices.Contains(resource.ServedVersions, gv.Version) {
			return true
		}
	}
	return false
}

// ServedByAll reports whether there are servers and every one serves gv.
func ServedByAll(servers []Server, gv schema.GroupVersion) bool {
	return len(servers) > 0 && !slices.ContainsFunc(servers, func(s Server) bool { return !s.Serves(gv) })
}
