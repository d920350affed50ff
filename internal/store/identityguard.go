package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/kind"
)

const (
	identityInterval = time.Second
	identityTimeout  = 30 * time.Second
	// clusterInterval is how soon a server learns that others have taken another store.
	clusterInterval = 10 * time.Second
)

// ClusterRecord is where the servers record which store they use.
type ClusterRecord interface {
	// Stores returns the recorded IDs by group.
	Stores(ctx context.Context) (map[string]string, error)
	Record(ctx context.Context, group, id string) error
}

// IdentityGuard keeps a server from answering out of a store that its cluster does not know.
type IdentityGuard struct {
	live    etcd.Live
	cluster ClusterRecord
	log     *slog.Logger

	// recorded holds, by group, the IDs that the cluster was last seen to have.
	recorded atomic.Pointer[map[string]string]
	wrong    atomic.Bool
	reader   *etcd.SharedReader

	// These belong to Run.
	stores   []*identityStore
	askedAt  time.Time
	revision int64
	// refusing is the verdict that the stores were opened under.
	refusing bool
}

// NewIdentityGuard compares the store with the cluster's record, and makes that record
// if there is none. A wrong store is no error here.
func NewIdentityGuard(ctx context.Context, live etcd.Live, main *Etcd, cluster ClusterRecord, log *slog.Logger) (*IdentityGuard, error) {
	g := &IdentityGuard{live: live, cluster: cluster, log: log, reader: main.reader}
	recorded, err := cluster.Stores(ctx)
	if err != nil {
		return nil, err
	}
	g.recorded.Store(&recorded)
	g.wrong.Store(true)
	// With a verdict the server can start, as it must on a full etcd. Run tries the rest again.
	if err := g.check(ctx); err != nil && g.revision == 0 {
		return nil, err
	}
	return g, nil
}

// Err returns the answer to every request for objects, while the store is the wrong one.
func (g *IdentityGuard) Err() error {
	if !g.wrong.Load() {
		return nil
	}
	return apierrors.NewServiceUnavailable("this server's etcd is not the store that the cluster knows, so it serves no objects: " + g.waysOut())
}

func (g *IdentityGuard) waysOut() string {
	return fmt.Sprintf("give it the right etcd (--etcd-servers, --etcd-prefix), or bring the objects back with '%[1]s storage recover --from SNAPSHOT', "+
		"or run '%[1]s storage accept' to take this store as it is and let the cluster delete what the missing objects owned", g.live.Catalog.Name)
}

// verify is Err for an answer that cannot wait for the next check: it asks etcd.
func (g *IdentityGuard) verify(ctx context.Context, k *kind.Kind) error {
	id := (*g.recorded.Load())[k.Group]
	if err := g.Err(); err != nil || id == "" {
		return err
	}
	kv, err := g.reader.Get(ctx, g.live.Prefix.Identity(k.Group))
	if err == nil && identity.Parse(kv).ID != id {
		g.wrong.Store(true)
	}
	return cmp.Or(err, g.Err())
}

// Run checks the store until ctx ends. Every store must have been opened.
func (g *IdentityGuard) Run(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(identityInterval):
		}
		err := g.check(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			g.log.Warn("Cannot compare etcd with the cluster's record of it; trying again", "err", err)
		}
		failing = err != nil
	}
}

func (g *IdentityGuard) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, identityTimeout)
	defer cancel()
	// etcd is read first: a server clears Accepted only after it has told the cluster.
	records, revision, err := g.readRecords(ctx)
	if err != nil {
		return err
	}
	recorded := map[string]string{}
	maps.Copy(recorded, *g.recorded.Load())
	unsettled := time.Since(g.askedAt) > clusterInterval
	for group, record := range records {
		unsettled = unsettled || record.ID == "" || record.ID != recorded[group] || record.Accepted
	}
	if unsettled {
		err = g.settle(ctx, records, recorded)
		g.recorded.Store(&recorded)
	}

	wrong := false
	for group, record := range records {
		wrong = wrong || (recorded[group] != "" && recorded[group] != record.ID)
	}
	return errors.Join(err, g.conclude(wrong, revision))
}

func (g *IdentityGuard) readRecords(ctx context.Context) (records map[string]identity.Record, revision int64, err error) {
	records = map[string]identity.Record{}
	for _, group := range g.live.Catalog.Groups() {
		response, err := g.live.Client.Get(ctx, g.live.Prefix.Identity(group))
		if err != nil {
			return nil, 0, fmt.Errorf("reading the store's identity from etcd: %w", err)
		}
		records[group], revision = identity.Parse(response.Kvs...), response.Header.Revision
	}
	return records, revision, nil
}

// settle takes each store that is new to the cluster or accepted, and marks each
// that is refused. It brings both maps up to date.
func (g *IdentityGuard) settle(ctx context.Context, records map[string]identity.Record, recorded map[string]string) error {
	current, err := g.cluster.Stores(ctx)
	if err != nil {
		return err
	}
	// A record that has vanished from the cluster still holds for this server.
	maps.Copy(recorded, current)
	for group, record := range records {
		if recorded[group] == "" || record.Accepted {
			record, err = identity.Update(ctx, g.live, group, func(r *identity.Record) {
				if r.ID == "" {
					r.ID = string(uuid.NewUUID())
				}
				r.Succeed(recorded[group])
			})
		} else if record.ID != recorded[group] {
			if _, err := identity.Update(ctx, g.live, group, func(r *identity.Record) { r.Awaited = recorded[group] }); err != nil {
				return err
			}
			continue
		}
		if err == nil && record.ID != current[group] {
			err = g.cluster.Record(ctx, group, record.ID)
		}
		if err != nil {
			return err
		}
		records[group], recorded[group] = record, record.ID
		if record.Accepted || record.Awaited != "" {
			if _, err := identity.Update(ctx, g.live, group, func(r *identity.Record) { r.Accepted, r.Awaited = false, "" }); err != nil {
				return err
			}
		}
	}
	g.askedAt = time.Now()
	return nil
}

// conclude acts on a verdict. A watch cache cannot follow etcd to another
// store, whose revisions are not its own, so the stores are opened afresh.
func (g *IdentityGuard) conclude(wrong bool, revision int64) error {
	changed := wrong != g.refusing || (!wrong && g.wrong.Load()) || revision < g.revision
	if changed {
		g.wrong.Store(true)
		for _, store := range g.stores {
			if err := store.reopen(); err != nil {
				return err
			}
		}
	}
	switch {
	case wrong && !g.refusing:
		g.log.Error("This etcd is not the store that the cluster knows, so no objects are served: "+g.waysOut(), "prefix", g.live.Prefix.Root())
	case !wrong && g.refusing:
		g.log.Info("This etcd is now the store that the cluster knows")
	}
	if changed {
		g.wrong.Store(wrong)
	}
	g.refusing, g.revision = wrong, revision
	return nil
}
