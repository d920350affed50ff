package serving

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/strata/strata/internal/storage"
	"github.com/strata/strata/internal/storage/liveservers"
	"github.com/strata/strata/internal/support/printable"
)

func (m *Member) checkServers(ctx context.Context, live storage.Live, id string) error {
	servers, _, err := live.Servers.List(ctx)
	if err != nil {
		return err
	}
	// A record with this server's ID is its own, or that of its killed predecessor.
	servers = slices.DeleteFunc(servers, func(s liveservers.Server) bool { return s.ID == id })
	for _, k := range live.Catalog.Kinds {
		for _, reason := range []string{m.resources[k].unreadReason(servers), m.resources[k].unreadableReason(servers)} {
			if reason != "" {
				return fmt.Errorf("%s (a server that was killed counts for up to %s)", reason, liveservers.TTL)
			}
		}
	}
	return nil
}

// unreadReason names a live server that cannot read what this one writes, if there is one.
func (r *Resource) unreadReason(servers []liveservers.Server) string {
	for _, s := range liveservers.Having(servers, r.Name()) {
		if theirs := s.Resources[r.Name()]; !theirs.Reads(r.own.Target()) {
			remedy := "give every server the key, with the same secret, before any lists it first"
			if !slices.Contains(theirs.DecodableVersions, r.own.StorageVersion) {
				remedy = fmt.Sprintf("use --storage-version %s=%s until every server has %s", r.Kind.Plural, printable.String(theirs.StorageVersion), r.own.StorageVersion)
			}
			return fmt.Sprintf("this server writes %s at %s, which the live server %s cannot read: %s", r.Name(), r.own.Target(), printable.String(s.ID), remedy)
		}
	}
	return ""
}

// unreadableReason names a live server whose writes this one cannot read, if there is one.
func (r *Resource) unreadableReason(servers []liveservers.Server) string {
	for _, s := range liveservers.Having(servers, r.Name()) {
		if theirs := s.Resources[r.Name()].Target(); !r.own.Reads(theirs) {
			remedy := "add that key to --encryption-provider-config"
			if r.Kind.Version(theirs.Version) == nil {
				remedy = fmt.Sprintf("restart that server with --storage-version %s=%s and migrate first", r.Kind.Plural, r.own.StorageVersion)
			}
			return fmt.Sprintf("the live server %s writes %s at %s, which this server cannot read: %s", printable.String(s.ID), r.Name(), theirs, remedy)
		}
	}
	return ""
}

// checkStored refuses versions that the build lacks. Other damage only gets a
// warning, because a pod must be running to be repaired from.
func (r *Resource) checkStored(ctx context.Context) error {
	unknown := map[string]int{}
	var damaged []storage.Finding
	var example string
	err := r.Each(ctx, r.Objects, r.Peek, func(v storage.Value) error {
		switch {
		case v.Err != nil:
			damaged = append(damaged, storage.NewFinding(v.Key, v.Err.Error()))
		case r.Kind.Version(v.Version) == nil:
			unknown[printable.String(v.Version)]++
			example = v.Key
		}
		return nil
	})
	if err != nil {
		return err
	}
	program := r.live.Catalog.Name
	if len(unknown) > 0 {
		var counts []string
		for _, version := range slices.Sorted(maps.Keys(unknown)) {
			counts = append(counts, storage.Count(unknown[version], "object")+" at "+version)
		}
		return fmt.Errorf("etcd holds %s in a version that this build cannot decode (%s, such as %s): with a build that can, run '%s storage migrate %s --to %s'",
			r.Name(), strings.Join(counts, ", "), printable.Word(example), program, r.Kind.Plural, r.own.StorageVersion)
	}
	if len(damaged) > 0 {
		r.damage.seen.Store(true)
		r.log.Warn("Lists will fail until unreadable values are repaired: run '"+program+" storage status'", "count", len(damaged), "first", damaged[0].String())
	}
	return nil
}
