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
	"maps"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/definitions"
	"github.com/strata/strata/internal/etcd/rewrite"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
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
	// DropUnknown removes the fields that the definitions do not have.
	DropUnknown bool
	// Edit, if set, may change each object before it is written, and reports
	// whether it did. It runs on many at once, and an error skips the object.
	Edit func(hub kind.Object) (bool, error)
	// OnlyEdited leaves all other objects in the form that they have.
	OnlyEdited bool
	// Progress, if set, is told after every batch how far the pass has come.
	Progress func(Progress)
}

// Progress is the state of one pass over the objects.
type Progress struct {
	// Pass counts from 1. The last pass writes nothing: it is the recount.
	Pass                     int
	Checked, Total, Migrated int
}

// Migration is a checked plan to migrate one resource.
type Migration struct {
	*rewrite.Writer
	live     etcd.Live
	options  Options
	outcomes outcomes
}

// outcomes is what became of the writes so far.
type outcomes struct {
	// wrote holds the revisions of this migration's writes, which the recount
	// need not decode.
	wrote sets.Set[int64]
	// refused holds the keys whose new value etcd would not take, and why.
	refused map[string]string
}

// Prepare finds the form to write, and refuses unless every live server writes the same.
func Prepare(ctx context.Context, live etcd.Live, k *kind.Kind, options Options) (*Migration, error) {
	if err := adoption.CheckAtRest(ctx, live, k.Group); err != nil {
		return nil, err
	}
	match := rewrite.SameSource
	if options.DryRun {
		match = rewrite.AnyDefinition
	} else if options.DropUnknown {
		match = rewrite.SameFields
	}
	writer, err := rewrite.NewWriter(ctx, live, k, rewrite.Options{Version: options.To, Rate: options.Rate, Match: match})
	if err != nil {
		return nil, err
	}
	if writer.Target.Version == "" && !options.OnlyEdited {
		return nil, fmt.Errorf("no server of %s is running under the etcd prefix %s to tell the storage version: give it with --to, such as --to %s",
			writer.Name(), live.Prefix.Root(), k.StorageVersion)
	}
	return &Migration{Writer: writer, live: live, options: options, outcomes: outcomes{wrote: sets.New[int64](), refused: map[string]string{}}}, nil
}

// Run passes over the objects until a pass finds none that it can migrate. With
// an error, only the result's Migrated is meaningful.
func (m *Migration) Run(ctx context.Context) (Result, error) {
	result := Result{Resource: m.Name(), Version: m.Target.Version, EncryptionKey: m.Target.Key.Name, DryRun: m.options.DryRun, DroppedFields: map[string]int{}}
	for pass := 1; ; pass++ {
		write := !m.options.DryRun && pass < maxPasses
		if err := m.pass(ctx, pass, write, &result); err != nil {
			if ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			return result, fmt.Errorf("the migration stopped after %s, and can be run again: %w", printable.Count(result.Migrated, "object"), err)
		}
		if result.Pending == 0 || !write {
			// The count means nothing if a server now writes another form.
			if err := m.Agree(ctx); err != nil || m.options.DryRun {
				return result, err
			}
			return result, definitions.AdvanceUnnamed(ctx, m.live, m.Resource)
		}
	}
}

// pass reads and converts each page while the one before it is written, as writing mostly waits for etcd's disk.
func (m *Migration) pass(ctx context.Context, number int, write bool, result *Result) error {
	result.Objects, result.Pending, result.Skipped = 0, 0, []etcd.Finding{}
	earlier := outcomes{wrote: m.outcomes.wrote.Clone(), refused: maps.Clone(m.outcomes.refused)}
	pages := make(chan plannedPage)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(pages)
		return m.Scan(ctx, m.Objects, func(page etcd.Page) error {
			plans, err := etcd.Map(ctx, page.KVs, func(ctx context.Context, kv *mvccpb.KeyValue) plan { return m.plan(ctx, kv, earlier) })
			if err != nil {
				return err
			}
			select {
			case pages <- plannedPage{plans, int(page.Remaining)}:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	})
	both.Go(func() error {
		for page := range pages {
			if err := m.carryOut(ctx, page, number, write, result); err != nil {
				return err
			}
		}
		return nil
	})
	return both.Wait()
}

// carryOut counts a page's objects, and if write is set, rewrites those that need it.
func (m *Migration) carryOut(ctx context.Context, page plannedPage, pass int, write bool, result *Result) error {
	var rewrites []*rewrite.Change
	dropped := map[string][]string{}
	for _, plan := range page.plans {
		switch {
		case plan.skipped != "":
			result.Skipped = append(result.Skipped, etcd.NewFinding(plan.Key, plan.skipped))
		case plan.Value != "":
			rewrites = append(rewrites, &plan.Change)
			dropped[plan.Key] = plan.dropped
			if m.options.DryRun {
				result.countDropped(plan.dropped)
			}
		}
	}
	result.Objects += len(page.plans)
	result.Pending += len(rewrites)
	report := func(unwritten int) {
		if m.options.Progress != nil {
			m.options.Progress(Progress{Pass: pass, Checked: result.Objects - unwritten, Total: result.Objects + page.remaining, Migrated: result.Migrated})
		}
	}
	if !write || len(rewrites) == 0 {
		report(0)
		return nil
	}
	unwritten := len(rewrites)
	return m.Write(ctx, rewrites, func(batch []*rewrite.Change) {
		for _, change := range batch {
			if change.WrittenAt > 0 {
				result.Migrated++
				result.countDropped(dropped[change.Key])
				m.outcomes.wrote.Insert(change.WrittenAt)
			} else if change.Refused != "" {
				m.outcomes.refused[change.Key] = change.Refused
			}
		}
		unwritten -= len(batch)
		report(unwritten)
	})
}
