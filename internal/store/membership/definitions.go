package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/errgroup"

	"github.com/strata/strata/internal/etcd/definitions"
	"github.com/strata/strata/internal/etcd/liveservers"
)

// recordDefinitions makes this server's definitions the recorded ones, and likewise its encryption keys.
func (m *Member) recordDefinitions(ctx context.Context) error {
	var all errgroup.Group
	// etcd commits together what is sent together.
	all.SetLimit(16)
	for _, r := range m.resources {
		all.Go(func() error { return r.recordKey(ctx) })
		all.Go(func() error {
			if err := r.ArchiveDefinition(ctx); err != nil && !errors.Is(err, rpctypes.ErrNoSpace) {
				return err
			}
			if r.unchecked() {
				return nil
			}
			return r.recordDefinition(ctx)
		})
	}
	return all.Wait()
}

// ArchiveDefinition must succeed before the server stores a value, or other files could not tell what that value means.
func (r *Resource) ArchiveDefinition(ctx context.Context) error {
	if r.archived.Load() {
		return nil
	}
	if err := definitions.Archive(ctx, r.Live, r.Kind); err != nil {
		return fmt.Errorf("keeping the definition of %s in etcd: %w", r.Name(), err)
	}
	r.archived.Store(true)
	return nil
}

func (r *Resource) recordDefinition(ctx context.Context) error {
	// A full etcd needs a server to delete through. This one tries again when it is recorded itself.
	if err := definitions.Record(ctx, r.Live, r.Kind); err != nil && !errors.Is(err, rpctypes.ErrNoSpace) {
		return fmt.Errorf("recording the definition of %s in etcd: %w", r.Name(), err)
	}
	return nil
}

// keepDefinition records the definition again when it is the only one in use, as
// the last server to start need not be one that outlasts a rollout.
func (r *Resource) keepDefinition(ctx context.Context, servers []liveservers.Server) {
	if r.unchecked() || slices.ContainsFunc(liveservers.Having(servers, r.Name()), func(s liveservers.Server) bool {
		return s.Resources[r.Name()].Definition != r.Own.Definition
	}) {
		return
	}
	if err := definitions.Record(ctx, r.Live, r.Kind); err != nil && ctx.Err() == nil {
		r.Log.Warn("Cannot record the definition in etcd, so storage commands may need --api", "err", err)
	}
}
