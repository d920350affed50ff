package upkeep

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/client/v3/concurrency"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/ops/migrate"
)

const (
	// autoRate, in objects per second, leaves etcd and watchers room for clients.
	autoRate = 1000
	// A migration that fails or leaves objects is tried again, ever less often.
	firstRetry, lastRetry = 2 * time.Second, 10 * time.Minute
	unlockTimeout         = 2 * time.Second
)

// autoMigrate migrates whenever the live servers change and agree, once the stored values have been checked.
func (r *resource) autoMigrate(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-r.Checked():
	}
	var retry <-chan time.Time
	for delay := firstRetry; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.ServersChanged():
			delay = firstRetry
		case <-retry:
			delay = min(2*delay, lastRetry)
		}
		retry = nil
		if err := r.migrateIfAgreed(ctx); err != nil && ctx.Err() == nil {
			r.failures.Add(1)
			r.Log.Warn("The migration is unfinished", "err", err, "retryIn", delay.String())
			retry = time.After(delay)
		}
	}
}

func (r *resource) migrateIfAgreed(ctx context.Context) error {
	servers, _, err := r.Live.Servers.List(ctx)
	if err != nil {
		return err
	}
	if _, err := liveservers.Agreed(servers, r.Name()); err != nil {
		r.Log.Info("Waiting to migrate", "reason", err.Error())
		return nil
	}
	unlock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if needed, err := r.needsMigration(ctx); !needed {
		return err
	}

	before := r.migrated.Load()
	migration, err := migrate.Prepare(ctx, r.Live, r.Kind, migrate.Options{
		To: r.Own.StorageVersion, Rate: autoRate,
		Progress: func(p migrate.Progress) { r.migrated.Store(before + int64(p.Migrated)) },
	})
	if err != nil {
		return err
	}
	r.migrating.Store(true)
	defer r.migrating.Store(false)
	r.Log.Info("Migrating", "to", r.Own.Target().String())
	result, err := migration.Run(ctx)
	r.migrated.Store(before + int64(result.Migrated))
	if err != nil {
		return err
	}
	r.Log.Info("Migrated", "objects", result.Migrated)
	return result.Err()
}

var errFound = errors.New("found")

// needsMigration spares a server the full decoding of every object at each start.
func (r *resource) needsMigration(ctx context.Context) (bool, error) {
	err := r.Each(ctx, r.Objects, r.Peek, func(v etcd.Value) error {
		if v.Err == nil && (v.Version != r.Own.StorageVersion || v.OldKey || r.Format.Outdated(v.JSON)) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// lock waits until this server is the only one that migrates the resource. That
// only saves work: two migrations at once would be safe.
func (r *resource) lock(ctx context.Context) (unlock func(), err error) {
	client := r.Live.Client
	session, err := concurrency.NewSession(client, concurrency.WithTTL(int(liveservers.TTL.Seconds())), concurrency.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	unlock = func() {
		session.Orphan()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
		defer cancel()
		_, _ = client.Revoke(ctx, session.Lease())
	}
	mutex := concurrency.NewMutex(session, r.Live.Prefix.Migrators(r.Kind.GroupResource()))
	// Mutex.Lock would hold up a shutdown for as long as etcd is away.
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		if err := mutex.TryLock(ctx); !errors.Is(err, concurrency.ErrLocked) {
			return true, err
		}
		return false, nil
	})
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
