package store

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
)

// OverrideGuard keeps a server from answering for a resource whose own etcd has been replaced
// or has lost its data. The other resources go on being served.
type OverrideGuard struct {
	placement overrides.Placement
	etcd      *Etcd
	log       *slog.Logger

	// id is the one that the main etcd was last seen to record.
	id    atomic.Pointer[string]
	wrong atomic.Bool
	store atomic.Pointer[identityStore]

	// These belong to Run. refusing is the verdict that the store was opened under.
	revision int64
	refusing bool
}

// NewOverrideGuard returns the guard of a placement that has been claimed. own is the resource's etcd.
func NewOverrideGuard(ctx context.Context, placement overrides.Placement, own *Etcd, log *slog.Logger) (*OverrideGuard, error) {
	g := &OverrideGuard{placement: placement, etcd: own, log: log.With("resource", placement.Resource.String())}
	g.id.Store(new(""))
	return g, g.check(ctx)
}

func (g *OverrideGuard) guard(k *kind.Kind, open opener) opener {
	return func() (storage.Interface, func(), error) {
		s := &identityStore{guard: g, kind: k, open: open, destroy: func() {}}
		g.store.Store(s)
		return s, s.close, s.reopen()
	}
}

// Err returns the answer to every request for the resource, while its etcd is the wrong one.
func (g *OverrideGuard) Err() error {
	if !g.wrong.Load() {
		return nil
	}
	return apierrors.NewServiceUnavailable(fmt.Sprintf("the etcd that --%s gives to %s is not the one that held its objects, so none are served: bring that etcd back. %s",
		overrides.FlagName, g.placement.Resource, g.placement.WaysOut()))
}

func (g *OverrideGuard) verify(ctx context.Context, _ *kind.Kind) error {
	kv, err := g.etcd.reader.Get(ctx, g.placement.Prefix.OverrideID(g.placement.Resource))
	if err == nil && overrides.ParseID(kv) != *g.id.Load() {
		g.wrong.Store(true)
	}
	return cmp.Or(err, g.Err())
}

// Run checks the etcd until ctx ends. An etcd that does not answer is left to the health checks.
func (g *OverrideGuard) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := g.check(ctx); err != nil {
			klog.V(2).InfoS("Cannot check a resource's own etcd", "resource", g.placement.Resource, "err", err)
		}
	}, identityInterval)
}

func (g *OverrideGuard) check(ctx context.Context) error {
	p := g.placement
	recorded, err := etcd.Lookup(ctx, etcd.NewSource(p.Clients.Main), p.Prefix.Override(p.Resource))
	if err != nil {
		return err
	}
	own, err := etcd.Get(ctx, p.Clients.Of(p.Resource), p.Prefix.OverrideID(p.Resource))
	if err != nil {
		return err
	}
	// A record that has vanished from the main etcd still holds for this server.
	id := cmp.Or(overrides.ParseID(recorded), *g.id.Load())
	wrong := len(own.Kvs) == 0 || overrides.ParseID(own.Kvs[0]) != id

	// A watch cache cannot follow etcd to another store or an earlier revision, so the store is opened afresh.
	if id != *g.id.Load() || wrong != g.refusing || wrong != g.wrong.Load() || own.Header.Revision < g.revision {
		g.wrong.Store(true)
		if store := g.store.Load(); store != nil {
			if err := store.reopen(); err != nil {
				return err
			}
		}
		g.id.Store(&id)
		g.wrong.Store(wrong)
	}
	switch {
	case wrong && !g.refusing:
		g.log.Error("The resource's own etcd is not the one that held its objects, so none are served. " + p.WaysOut())
	case !wrong && g.refusing:
		g.log.Info("The resource's own etcd is now the one that the store records")
	}
	g.refusing, g.revision = wrong, own.Header.Revision
	return nil
}
