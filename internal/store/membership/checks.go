package membership

import (
	"context"
	"fmt"
	"slices"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/support/printable"
)

// checkServers returns the IDs of the other live servers, if this one fits them.
func (m *Member) checkServers(ctx context.Context, live etcd.Live, id string) (others []string, err error) {
	servers, _, err := live.Servers.List(ctx)
	if err != nil {
		return nil, err
	}
	// A record with this server's ID is its own, or that of its killed predecessor.
	servers = slices.DeleteFunc(servers, func(s liveservers.Server) bool { return s.ID == id })
	for _, k := range live.Catalog.Kinds {
		for _, reason := range []string{m.resources[k].misfitReason(servers), m.resources[k].unreadReason(servers), m.resources[k].unreadableReason(servers)} {
			if reason != "" {
				return nil, fmt.Errorf("%s (a server that was killed counts for up to %s)", reason, liveservers.TTL)
			}
		}
	}
	for _, s := range servers {
		others = append(others, s.ID)
	}
	return others, nil
}

// unreadReason names a live server that cannot read what this one writes, if there is one.
func (r *Resource) unreadReason(servers []liveservers.Server) string {
	for _, s := range liveservers.Having(servers, r.Name()) {
		if theirs := s.Resources[r.Name()]; !theirs.Reads(r.Own.Target()) {
			remedy := "give every server the key, with the same secret, before any lists it first"
			if !slices.Contains(theirs.DecodableVersions, r.Own.StorageVersion) {
				remedy = fmt.Sprintf("use --storage-version %s=%s until every server has %s", r.Live.Catalog.ShortestName(r.Kind), printable.String(theirs.StorageVersion), r.Own.StorageVersion)
			}
			return fmt.Sprintf("this server writes %s at %s, which the live server %s cannot read: %s", r.Name(), r.Own.Target(), printable.String(s.ID), remedy)
		}
	}
	return ""
}

// unreadableReason names a live server whose writes this one cannot read, if there is one.
func (r *Resource) unreadableReason(servers []liveservers.Server) string {
	for _, s := range liveservers.Having(servers, r.Name()) {
		if theirs := s.Resources[r.Name()].Target(); !r.Own.Reads(theirs) {
			remedy := "add that key to --encryption-provider-config"
			if r.Kind.Version(theirs.Version) == nil {
				remedy = fmt.Sprintf("restart that server with --storage-version %s=%s and migrate first", r.Live.Catalog.ShortestName(r.Kind), r.Own.StorageVersion)
			}
			return fmt.Sprintf("the live server %s writes %s at %s, which this server cannot read: %s", printable.String(s.ID), r.Name(), theirs, remedy)
		}
	}
	return ""
}

// misfitReason names a live server whose objects are of another kind or scope, if there is one.
func (r *Resource) misfitReason(servers []liveservers.Server) string {
	for _, s := range liveservers.Having(servers, r.Name()) {
		if theirs := s.Resources[r.Name()]; theirs.Kind != r.Own.Kind || theirs.Scope != r.Own.Scope {
			return fmt.Sprintf("%s has the kind %s and the scope %s here, but %s and %s on the live server %s: neither can change while there are objects or servers",
				r.Name(), r.Own.Kind, r.Own.Scope, printable.String(theirs.Kind), printable.String(theirs.Scope), printable.String(s.ID))
		}
	}
	return ""
}
