// Package adopt moves an API group from a cluster's CRDs to Strata's servers, and
// back, while its clients run. docs/guides/adopt.md has the steps.
//
// Each step follows a phase in etcd (package adoption), which the servers obey and
// from which a later run goes on. The cluster's side is closed by an admission
// policy, from before Strata opens until after it has closed again. While Strata
// takes writes, the CRDs also serve no version (package oldcrds).
package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// Options say what to do.
type Options struct {
	Catalog *kind.Catalog
	Group   string
	Cluster *rest.Config
	// Live is Strata's etcd. A dry run of an adoption can do without.
	Live *etcd.Live

	DryRun, Undo             bool
	AcceptDifferences, Force bool
	// SettleTime is how long other kube-apiservers get to notice what this one has.
	SettleTime time.Duration

	// Step announces a step, and Progress counts the objects of the last one.
	Step     func(title string)
	Progress func(done, total int)
}

// move is one run.
type move struct {
	Options
	host   *host
	kinds  []*kind.Kind
	lock   *adoption.Lock
	report *Report

	// following has those of Strata's etcds that are to be kept ahead of the cluster's revision.
	following []*clientv3.Client
	// frozenBy is a time by which the CRDs were closed to writes, if they are closed.
	frozenBy time.Time
}

// Run does what the options say. What stops it is among the report's problems.
func Run(ctx context.Context, o Options) *Report {
	m := &move{Options: o, report: &Report{Resources: []*Resource{}, Problems: []string{}}}
	m.kinds = slices.DeleteFunc(slices.Clone(o.Catalog.Kinds), func(k *kind.Kind) bool { return k.Group != o.Group })
	if err := m.run(ctx); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		m.problem("%s", printable.String(err.Error()))
		m.report.Next = cmp.Or(m.report.Next, m.adviseAfterFailure())
	}
	return m.report
}

func (m *move) run(ctx context.Context) (err error) {
	if m.host, err = connect(m.Cluster, m.Catalog.Name, m.Group); err != nil {
		return err
	}
	if m.DryRun {
		return m.dryRun(ctx)
	}
	if ok, err := m.checkRights(ctx); !ok {
		m.report.Next = m.adviseOnProblems()
		return err
	}
	m.lock, err = m.journal().AcquireLock(ctx, func() {
		m.Step(fmt.Sprintf("Waiting for another run to end (one that was killed counts for up to %s)", liveservers.TTL))
	})
	if err != nil {
		return err
	}
	defer m.lock.Release()
	m.frozenBy = time.Now()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-m.lock.Lost():
			cancel(adoption.ErrLockLost)
		case <-ctx.Done():
		}
	}()

	phase, err := m.phase(ctx, m.lock.Record)
	if err != nil {
		m.report.Next = m.adviseOnProblems()
		return err
	}
	switch err = m.closeRawVersions(ctx); {
	case err != nil:
	case m.Undo:
		err = m.undo(ctx, phase)
	default:
		err = m.adopt(ctx, phase)
	}
	if err != nil && errors.Is(context.Cause(ctx), adoption.ErrLockLost) {
		return adoption.ErrLockLost
	}
	return err
}

func (m *move) journal() adoption.Journal {
	return adoption.NewJournal(*m.Live, m.Group)
}

// enter records a phase, and waits until every live server obeys it.
func (m *move) enter(ctx context.Context, phase adoption.Phase, copies map[string]adoption.Copy) error {
	if err := m.lock.Enter(ctx, phase, copies); err != nil {
		return err
	}
	return await(ctx, stepTimeout, func(ctx context.Context) error {
		servers, err := m.servers(ctx)
		if err != nil {
			return err
		}
		lagging, err := m.lock.Lagging(ctx, servers)
		if err == nil && len(lagging) > 0 {
			return fmt.Errorf("no answer from the server %s: stop it, or upgrade it to this build", strings.Join(lagging, ", "))
		}
		return err
	})
}

func (m *move) servers(ctx context.Context) ([]liveservers.Server, error) {
	servers, _, err := liveservers.New(m.Live.Clients.Main, m.Live.Prefix, []string{m.Group}).List(ctx)
	return servers, err
}
