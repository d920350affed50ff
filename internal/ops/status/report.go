package status

import (
	"context"
	"slices"
	"time"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/etcd/liveservers"
)

// Report is the answer of storage status. Its JSON form is a promise.
type Report struct {
	Resources []*Resource `json:"resources"`
	Servers   []Server    `json:"servers"`
	// LeftOut names the resources that have objects and are not in the files of --api.
	LeftOut []string `json:"leftOut"`

	store etcd.Store
	live  []liveservers.Server
	// full means that live may lack servers.
	full bool
}

// Server is a live server. Its maps are keyed by resource.
type Server struct {
	ID                string                      `json:"id"`
	Started           time.Time                   `json:"started"`
	StorageVersions   map[string]string           `json:"storageVersions"`
	ServedVersions    map[string][]string         `json:"servedVersions"`
	DecodableVersions map[string][]string         `json:"decodableVersions"`
	WriteKeys         map[string]encryption.Key   `json:"writeKeys"`
	ReadKeys          map[string][]encryption.Key `json:"readKeys"`
	// Definitions has a digest for each resource that comes from files.
	Definitions map[string]string `json:"definitions"`
}

// Read counts a whole store. A snapshot has a nil registry.
func Read(ctx context.Context, store etcd.Store, registry *liveservers.Registry) (*Report, error) {
	report := &Report{Servers: []Server{}, LeftOut: []string{}, store: store}
	// A server that stops during the count may have written behind it, and one
	// that starts may write after it, so both are reported.
	if err := report.addServers(ctx, registry); err != nil {
		return nil, err
	}
	for _, k := range store.Catalog.Kinds {
		count, err := Count(ctx, store.Resource(k))
		if err != nil {
			return nil, err
		}
		report.Resources = append(report.Resources, count)
	}
	if err := report.addServers(ctx, registry); err != nil {
		return nil, err
	}
	for i, k := range store.Catalog.Kinds {
		count := report.Resources[i]
		record, err := identity.Read(ctx, store, k.Group)
		if err != nil {
			return nil, err
		}
		advisor{refused: record.Refused(), report: report, count: count, resource: store.Resource(k), servers: liveservers.Having(report.live, count.Resource)}.advise()
	}
	return report, nil
}

func (r *Report) addServers(ctx context.Context, registry *liveservers.Registry) error {
	if registry == nil {
		return nil
	}
	r.full = r.full || registry.Full(ctx)
	servers, _, err := registry.List(ctx)
	known := r.live
	for _, s := range servers {
		if slices.ContainsFunc(known, func(other liveservers.Server) bool { return other.ID == s.ID && other.Started.Equal(s.Started) }) {
			continue
		}
		server := Server{
			ID: s.ID, Started: s.Started,
			StorageVersions: map[string]string{}, ServedVersions: map[string][]string{}, DecodableVersions: map[string][]string{},
			WriteKeys: map[string]encryption.Key{}, ReadKeys: map[string][]encryption.Key{}, Definitions: map[string]string{},
		}
		for name, resource := range s.Resources {
			server.StorageVersions[name], server.ServedVersions[name], server.DecodableVersions[name] = resource.StorageVersion, resource.ServedVersions, resource.DecodableVersions
			server.WriteKeys[name], server.ReadKeys[name] = resource.WriteKey, resource.ReadKeys
			if resource.Definition != "" {
				server.Definitions[name] = resource.Definition
			}
		}
		r.live, r.Servers = append(r.live, s), append(r.Servers, server)
	}
	return err
}

// Unreadable reports whether any value cannot be read or converted.
func (r *Report) Unreadable() bool {
	return slices.ContainsFunc(r.Resources, func(c *Resource) bool { return len(c.Unreadable)+len(c.Unconvertible) > 0 })
}

// empty reports whether there are no objects at all, in which case the prefix may be the wrong one.
func (r *Report) empty() bool {
	return !slices.ContainsFunc(r.Resources, func(c *Resource) bool { return c.Objects > 0 })
}
