// Package retire does all that must be done to stored objects before a version
// can leave, and finds what else still needs that version.
//
// It is a migration that also edits metadata, so it can be killed and run again.
package retire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/callers"
	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/migrate"
	"github.com/strata/strata/internal/support/printable"
)

// Options adjusts a retirement.
type Options struct {
	// To, Rate and DryRun are as for a migration.
	To     string
	Rate   float64
	DryRun bool
	// QuietFor is how long nobody must have called the version. Zero does not ask.
	QuietFor time.Duration
	// Cluster, if set, finds what names the version in a cluster.
	Cluster       Cluster
	FixReferences bool
	// Progress is told how far a step has come.
	Progress func(step string, done, total int)
}

// Cluster finds what names a kind's version. Given a version to move to, it
// moves the references that it can.
type Cluster func(ctx context.Context, k *kind.Kind, version, moveTo string) ([]Reference, error)

type retirement struct {
	Options
	live   etcd.Live
	kind   *kind.Kind
	report *Report
	// servers are the live ones that have the kind.
	servers []liveservers.Server
}

// Run retires a version of a kind. If anything is in the way, it changes no stored object.
func Run(ctx context.Context, live etcd.Live, k *kind.Kind, version string, options Options) (*Report, error) {
	began := time.Now()
	servers, _, err := live.Servers.List(ctx)
	if err != nil {
		return nil, err
	}
	r := &retirement{Options: options, live: live, kind: k, servers: liveservers.Having(servers, k.GroupResource().String())}
	r.report = &Report{Summary: NewSummary(k, version, liveservers.Preferred(servers, k, version), options.DryRun), Callers: []callers.Caller{}}
	editor, err := NewEditor(k, &r.report.Summary)
	if err != nil {
		return nil, err
	}

	if err := r.checkIdentity(ctx); err != nil {
		return nil, err
	}
	var migrations []*migrate.Migration
	if r.checkServers(); len(r.report.InTheWay) == 0 {
		own, err := migrate.Prepare(ctx, live, k, r.migrating(k, migrate.Options{To: r.To, Edit: editor.Edit}))
		if err != nil {
			return nil, err
		}
		migrations, r.report.StorageVersion = append(migrations, own), own.Target.Version
	}
	dependentKinds, err := r.survey(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range dependentKinds {
		migration, err := migrate.Prepare(ctx, live, other, r.migrating(other, migrate.Options{Edit: editor.moveOwnerReferences, OnlyEdited: true}))
		if err != nil {
			return nil, err
		}
		migrations = append(migrations, migration)
	}
	if err := r.checkCallers(ctx, began); err != nil {
		return nil, err
	}
	if err := r.checkCluster(ctx); err != nil {
		return nil, err
	}
	if len(r.report.InTheWay) == 0 || r.DryRun {
		if err := r.rewrite(ctx, migrations); err != nil {
			return nil, err
		}
	}
	editor.ReportUnowned()
	r.report.Next = r.next()
	return r.report, nil
}

func (r *retirement) migrating(k *kind.Kind, options migrate.Options) migrate.Options {
	options.DryRun, options.Rate = r.DryRun, r.Rate
	options.Progress = func(p migrate.Progress) {
		step := "Rewriting "
		if r.DryRun {
			step = "Converting "
		} else if p.Pass > 1 {
			step = "Counting again "
		}
		r.Progress(step+k.Plural, p.Checked, p.Total)
	}
	return options
}

// checkIdentity keeps the wrong store, which has neither the objects nor the callers, from giving the all-clear.
func (r *retirement) checkIdentity(ctx context.Context) error {
	record, err := identity.Read(ctx, r.live.Store, r.kind.Group)
	if record.Refused() {
		r.report.AddInTheWay("the servers refuse this store, as their cluster knows another", fmt.Sprintf("'%s storage status' names the ways out", r.live.Catalog.Name))
	}
	return err
}

func (r *retirement) checkServers() {
	version, preferred := r.report.Version, r.report.PreferredVersion
	if preferred == "" {
		r.report.AddInTheWay("no other version is served by every live server", "serve the version that is to take its place")
		return
	}
	for _, server := range r.servers {
		if server.Resources[r.report.Resource].StorageVersion == version {
			r.report.AddInTheWay(fmt.Sprintf("%s is the storage version of the live server %s", version, printable.String(server.ID)),
				fmt.Sprintf("restart it with --storage-version %s=%s", r.live.Catalog.ShortestName(r.kind), preferred))
		}
	}
}

func (r *retirement) served() bool {
	return slices.ContainsFunc(r.servers, func(s liveservers.Server) bool {
		return slices.Contains(s.Resources[r.report.Resource].ServedVersions, r.report.Version)
	})
}

func (r *retirement) checkCallers(ctx context.Context, began time.Time) error {
	if r.QuietFor == 0 {
		return nil
	}
	quietSince := began.Add(-r.QuietFor)
	var record callers.Record
	read := func() (err error) {
		record, err = callers.Read(ctx, r.live.Resource(r.kind))
		r.report.Callers = callers.After(record.Callers, r.report.Version, quietSince)
		return err
	}
	err := read()
	// The servers may not have saved their latest calls yet.
	if err == nil && len(r.report.Callers) == 0 && r.served() {
		if err = r.waitUntil(ctx, began.Add(callers.Lag)); err == nil {
			err = read()
		}
	}
	switch {
	case errors.Is(err, callers.ErrDamaged):
		r.report.AddInTheWay(err.Error(), "give --quiet-for 0 to go on without it")
	case err != nil:
		return err
	case record.Since.IsZero():
		r.report.Note("No call of any version has been recorded.")
	case record.Since.After(quietSince):
		r.report.Note("Calls have been recorded only since %s.", record.Since.Format(time.RFC3339))
	}
	for _, caller := range r.report.Callers {
		r.report.AddInTheWay("called by "+caller.String(), "move it to "+r.report.PreferredVersion+", then wait or shorten --quiet-for")
	}
	return nil
}

func (r *retirement) waitUntil(ctx context.Context, end time.Time) error {
	const step = 100 * time.Millisecond
	total := time.Until(end)
	err := wait.PollUntilContextCancel(ctx, step, true, func(context.Context) (bool, error) {
		left := time.Until(end)
		r.Progress("Waiting for the latest callers", int((total - left).Seconds()), int(total.Seconds())+1)
		return left <= 0, nil
	})
	if err != nil {
		return errors.New("interrupted")
	}
	return nil
}

func (r *retirement) checkCluster(ctx context.Context) error {
	if r.Cluster == nil {
		r.report.Note("No cluster was searched for webhooks, policies, autoscalers, owner references or Helm releases: --kubeconfig does that.")
		return nil
	}
	return r.report.SearchCluster(ctx, r.Cluster, r.kind, r.FixReferences)
}

func (r *retirement) rewrite(ctx context.Context, migrations []*migrate.Migration) error {
	for _, migration := range migrations {
		result, err := migration.Run(ctx)
		if err != nil {
			return err
		}
		r.report.Skipped = append(r.report.Skipped, result.Skipped...)
		if r.DryRun {
			r.report.Rewritten += result.Pending
			continue
		}
		r.report.Rewritten += result.Migrated
		r.report.AddStillInUse(result.Pending, result.Resource)
	}
	return nil
}

func (r *retirement) next() string {
	report := r.report
	switch {
	case len(report.InTheWay) > 0:
		return "Next: clear what is in the way, and run this again."
	case len(report.Skipped) > 0:
		return fmt.Sprintf("Next: mend what is said of the skipped objects ('%s storage status' says how to repair an unreadable one), and run this again.", r.live.Catalog.Name)
	case r.DryRun:
		return "Next: run this again without --dry-run."
	case len(r.servers) > 0 && !r.served():
		return fmt.Sprintf("Next: deploy a build, or CRD files, without %s.", report.Version)
	}
	unserve := fmt.Sprintf("restart the servers with --runtime-config %s=false", r.kind.GroupVersion(report.Version))
	for _, other := range r.live.Catalog.Kinds {
		if other != r.kind && other.Group == r.kind.Group && other.Version(report.Version) != nil {
			unserve += " (which unserves it for the whole group, so retire it for " + other.Plural + " and any others too)"
			break
		}
	}
	return fmt.Sprintf("Next: %s, and then deploy a build, or CRD files, without %s.", unserve, report.Version)
}
