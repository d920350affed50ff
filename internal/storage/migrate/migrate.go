// Package migrate rewrites stored objects to the storage version and the
// current encryption key, straight in etcd and while servers take writes.
//
// It keeps no state of its own: what is left to do is what etcd holds, so it
// can be killed at any moment and run again.
package migrate

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/storage"
	"github.com/strata/strata/internal/storage/liveservers"
)

// maxPasses ends a migration whose objects keep being written back in the old form.
const maxPasses = 4

// Options adjusts a migration.
type Options struct {
	// To is the version to write. It defaults to that of the live servers.
	To     string
	DryRun bool
	// Rate limits the objects written per second. Zero is no limit.
	Rate float64
	// Progress, if set, is told after every batch how far the pass has come.
	Progress func(Progress)
}

// Progress is the state of one pass over the objects.
type Progress struct {
	// Pass counts from 1. The last pass writes nothing: it is the recount.
	Pass                     int
	Checked, Total, Migrated int
}

// Result is what a migration did, and what the last count found.
type Result struct {
	Resource      string `json:"resource"`
	Version       string `json:"version"`
	EncryptionKey string `json:"encryptionKey"`
	DryRun        bool   `json:"dryRun"`
	Objects       int    `json:"objects"`
	Migrated      int    `json:"migrated"`
	// Pending objects could be migrated, and have not been.
	Pending int               `json:"pending"`
	Skipped []storage.Finding `json:"skipped"`
}

// Err says what is left, if anything. In a dry run, pending objects are no failure.
func (r Result) Err() error {
	switch {
	case len(r.Skipped) > 0:
		return fmt.Errorf("%s of %s cannot be migrated, such as %s", storage.Count(len(r.Skipped), "object"), r.Resource, r.Skipped[0])
	case r.Pending > 0 && !r.DryRun:
		return fmt.Errorf("%s of %s came back in an old form while being migrated: stop whatever else writes to etcd, and migrate again", storage.Count(r.Pending, "object"), r.Resource)
	}
	return nil
}

// Migration is a checked plan to migrate one resource.
type Migration struct {
	storage.Resource
	live    storage.Live
	options Options
	target  liveservers.Target
	limiter *rate.Limiter

	// agreedAt is the revision at which every server was last seen to agree,
	// and watched is whether there were any.
	agreedAt int64
	watched  bool
	// wrote holds the revisions of this migration's writes, which the recount
	// need not decode.
	wrote sets.Set[int64]
	// refused holds the keys whose new value etcd would not take, and why.
	refused map[string]string
}

// Prepare finds the form to write, and refuses unless every live server writes the same.
func Prepare(ctx context.Context, live storage.Live, k *kind.Kind, options Options) (*Migration, error) {
	m := &Migration{Resource: live.Resource(k), live: live, options: options, wrote: sets.New[int64](), refused: map[string]string{}}
	m.target = liveservers.Target{Version: options.To, Key: m.Keyring.WriteKey()}
	m.limiter = rate.NewLimiter(rate.Inf, maxBatchLen)
	if options.Rate > 0 {
		m.limiter = rate.NewLimiter(rate.Limit(options.Rate), int(max(1, min(options.Rate/10, maxBatchLen))))
	}
	if live.Servers.Full(ctx) {
		return nil, errors.New("etcd is full, so it takes no writes and may not know its servers: delete objects or raise its quota first")
	}
	if err := m.agree(ctx); err != nil {
		return nil, err
	}
	switch {
	case m.target.Version == "":
		return nil, fmt.Errorf("no server of %s is running under the etcd prefix %s to tell the storage version: give it with --to, such as --to %s",
			m.Name(), live.Prefix.Root(), k.StorageVersion)
	case k.Version(m.target.Version) == nil:
		return nil, fmt.Errorf("this build cannot write %s at %s: run the servers' own build", m.Name(), m.target)
	}
	return m, nil
}

// Watched reports whether any server of the resource was live at the last check.
func (m *Migration) Watched() bool { return m.watched }

// agree checks the target against the live servers, which give it its version if it has none.
func (m *Migration) agree(ctx context.Context) error {
	var revision int64
	servers, err := storage.Retry(ctx, func(ctx context.Context) (servers []liveservers.Server, err error) {
		servers, revision, err = m.live.Servers.List(ctx)
		return servers, err
	})
	if err != nil {
		return err
	}
	theirs, err := liveservers.Agreed(servers, m.Name())
	if err != nil {
		return fmt.Errorf("%w; finish the rollout first (a server that was killed counts for up to %s)", err, liveservers.TTL)
	}
	if theirs != nil {
		if m.target.Version == "" {
			m.target.Version = theirs.Version
		}
		if m.target != *theirs {
			remedy := "give this command the servers' --encryption-provider-config"
			if m.target.Version != theirs.Version {
				remedy = fmt.Sprintf("restart the servers with --storage-version %s=%s first, or migrate to their version", m.Kind.Plural, m.target.Version)
			}
			return fmt.Errorf("this migration writes %s at %s, but %s: %s", m.Name(), m.target, liveservers.Writers(servers, m.Name()), remedy)
		}
	}
	m.agreedAt, m.watched = revision, theirs != nil
	return nil
}

// Run passes over the objects until a pass finds none that it can migrate. With
// an error, only the result's Migrated is meaningful.
func (m *Migration) Run(ctx context.Context) (Result, error) {
	result := Result{Resource: m.Name(), Version: m.target.Version, EncryptionKey: m.target.Key.Name, DryRun: m.options.DryRun}
	for pass := 1; ; pass++ {
		write := !m.options.DryRun && pass < maxPasses
		if err := m.pass(ctx, pass, write, &result); err != nil {
			if errors.Is(err, context.Canceled) {
				err = errors.New("interrupted")
			}
			return result, fmt.Errorf("the migration stopped after %s, and can be run again: %w", storage.Count(result.Migrated, "object"), err)
		}
		if result.Pending == 0 || !write {
			// The count means nothing if a server now writes another form.
			return result, m.agree(ctx)
		}
	}
}

func (m *Migration) pass(ctx context.Context, number int, write bool, result *Result) error {
	result.Objects, result.Pending, result.Skipped = 0, 0, []storage.Finding{}
	return m.Scan(ctx, m.Objects, func(page storage.Page) error {
		plans, err := storage.Map(ctx, page.KVs, m.plan)
		if err != nil {
			return err
		}
		var rewrites []rewrite
		for _, plan := range plans {
			switch {
			case plan.skipped != "":
				result.Skipped = append(result.Skipped, storage.NewFinding(plan.key, plan.skipped))
			case plan.value != "":
				rewrites = append(rewrites, plan.rewrite)
			}
		}
		result.Objects += len(plans)
		result.Pending += len(rewrites)
		report := func(unwritten int) {
			if m.options.Progress != nil {
				m.options.Progress(Progress{Pass: number, Checked: result.Objects - unwritten, Total: result.Objects + int(page.Remaining), Migrated: result.Migrated})
			}
		}
		if !write || len(rewrites) == 0 {
			report(0)
			return nil
		}
		for len(rewrites) > 0 {
			batch := rewrites[:m.batchLen(rewrites)]
			rewrites = rewrites[len(batch):]
			written, err := m.write(ctx, batch)
			result.Migrated += written
			if err != nil {
				return err
			}
			report(len(rewrites))
		}
		return nil
	})
}
