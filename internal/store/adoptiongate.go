package store

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/liveservers"
)

const (
	retryInterval = 500 * time.Millisecond
	// rereadInterval bounds a watch, which would wait in silence on an etcd that has been replaced.
	// A standalone server only watches, until its group has a record.
	rereadInterval = 2 * time.Second
	// trustFor is how long a reading of the record holds. It is less than the time
	// after which a server that stalls is no longer live, and no run waits for it.
	trustFor = liveservers.TTL / 2
)

// AdoptionGate holds one server's requests for a group to the phase of its move.
type AdoptionGate struct {
	journal                adoption.Journal
	program, group, server string
	// inCluster is set for a server that a cluster may send clients to.
	inCluster bool

	state atomic.Pointer[adoptionState]
	// readAt is when the last reading of the record began.
	readAt atomic.Pointer[time.Time]
	// left is set while the group has no record and the cluster serves it.
	left atomic.Bool
	// writes is held, shared, by each write in flight.
	writes sync.RWMutex
}

type adoptionState struct {
	adoption.Record
	// replaced is closed when there is a newer state.
	replaced chan struct{}
}

// AdoptionGates has a AdoptionGate for each group of a server.
type AdoptionGates map[string]*AdoptionGate

// NewAdoptionGates reads each group's record. The server must be among the live ones
// already, or a run might not wait for it.
func NewAdoptionGates(ctx context.Context, live etcd.Live, server string, inCluster bool) (AdoptionGates, error) {
	gates := AdoptionGates{}
	for _, group := range live.Catalog.Groups() {
		g := &AdoptionGate{journal: adoption.NewJournal(live, group), program: live.Catalog.Name, group: group, server: server, inCluster: inCluster}
		g.readAt.Store(new(time.Now()))
		record, err := g.journal.Read(ctx)
		if err != nil {
			return nil, err
		}
		g.obey(record)
		gates[group] = g
	}
	return gates, nil
}

// Follow keeps the gates up to date until ctx ends.
func (gates AdoptionGates) Follow(ctx context.Context) {
	var all sync.WaitGroup
	for _, g := range gates {
		all.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				klog.V(2).InfoS("Stopped following an adoption record", "group", g.group, "err", g.follow(ctx))
			}, retryInterval)
		})
	}
	all.Wait()
}

func (g *AdoptionGate) follow(ctx context.Context) error {
	ctx = clientv3.WithRequireLeader(ctx)
	var acknowledged int64
	for {
		began := time.Now()
		record, awaitChange, err := g.journal.Follow(ctx)
		if err != nil {
			return err
		}
		g.obey(record)
		if g.readAt.Store(&began); record.Phase != adoption.None && record.Revision != acknowledged {
			if err := g.acknowledge(ctx, record); err != nil {
				return err
			}
		}
		acknowledged = record.Revision
		timeout := rereadInterval
		if !g.inCluster && record.Phase == adoption.None {
			timeout = math.MaxInt64
		}
		watching, cancel := context.WithTimeout(ctx, timeout)
		err = awaitChange(watching)
		if cancel(); err != nil {
			return err
		}
	}
}

func (g *AdoptionGate) obey(record adoption.Record) {
	old := g.state.Load()
	if old != nil && old.Revision == record.Revision {
		return
	}
	if record.Phase != adoption.None {
		// A record that goes in such a phase leaves the group with the cluster.
		g.left.Store(!record.Phase.RoutesToStrata())
	}
	g.state.Store(&adoptionState{Record: record, replaced: make(chan struct{})})
	if old != nil {
		close(old.replaced)
	}
}

// acknowledge tells the command that no write from an earlier phase is in flight.
func (g *AdoptionGate) acknowledge(ctx context.Context, record adoption.Record) error {
	if record.Phase != adoption.Adopted {
		g.writes.Lock()
		defer g.writes.Unlock()
	}
	return g.journal.Acknowledge(ctx, g.server, record)
}

// Watch calls changed at once, and again whenever the record changes, until ctx ends.
func (g *AdoptionGate) Watch(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		now := g.state.Load()
		changed()
		select {
		case <-now.replaced:
		case <-ctx.Done():
		}
	}
}

// Read asks etcd for the group's record.
func (g *AdoptionGate) Read(ctx context.Context) (adoption.Record, error) { return g.journal.Read(ctx) }

// Leave says whether the cluster serves the group, which matters while it has no record.
func (g *AdoptionGate) Leave(toCluster bool) { g.left.Store(toCluster) }

// Left returns what Leave was last told, or what the last record implied.
func (g *AdoptionGate) Left() bool { return g.left.Load() }

// Moving reports whether the group is between its CRDs and Strata.
func (g *AdoptionGate) Moving() bool { return !g.state.Load().Phase.AtRest() }

// Serves reports whether Strata answers reads of the group.
func (g *AdoptionGate) Serves() bool { return g.serves(g.state.Load()) }

func (g *AdoptionGate) serves(s *adoptionState) bool {
	if s.Phase == adoption.None {
		return !g.left.Load()
	}
	return s.Phase.ServesReads()
}

func (g *AdoptionGate) admitRead() (*adoptionState, error) {
	s := g.state.Load()
	if !g.serves(s) {
		return nil, retryLater(fmt.Sprintf("the cluster serves %s from its CRDs, until '%s adopt %[1]s' has run", g.group, g.program))
	}
	return s, nil
}

func (g *AdoptionGate) admitWrite() error {
	s, err := g.admitRead()
	if err == nil && !s.Phase.AtRest() {
		return retryLater(PauseMessage(g.program, g.group))
	}
	return err
}

// confirm asks etcd if this server has stalled, as it may have slept through an undo.
func (g *AdoptionGate) confirm(ctx context.Context) error {
	obeyed := g.state.Load()
	if obeyed.Phase == adoption.None || time.Since(*g.readAt.Load()) < trustFor {
		return nil
	}
	if record, err := g.journal.Read(ctx); err != nil || record.Revision != obeyed.Revision {
		return retryLater("this server is catching up with etcd: retry in a few seconds")
	}
	return nil
}

// readObjects asks again afterwards, as a slow read may find a store that an undo has emptied.
func (g *AdoptionGate) readObjects(ctx context.Context, do func(*adoptionState) error) error {
	now, err := g.admitRead()
	if err != nil {
		return err
	}
	err = do(now)
	outdated := g.confirm(ctx)
	_, refusal := g.admitRead()
	return cmp.Or(outdated, refusal, err)
}

func (g *AdoptionGate) write(ctx context.Context, do func() error) error {
	// Asking first spares a refusal the wait for the writes that are draining.
	if err := g.admitWrite(); err != nil {
		return err
	}
	g.writes.RLock()
	defer g.writes.RUnlock()
	if err := cmp.Or(g.confirm(ctx), g.admitWrite()); err != nil {
		return err
	}
	return do()
}

// PauseMessage is what either side tells a writer during a move.
func PauseMessage(program, group string) string {
	return fmt.Sprintf("writes are paused while %s moves between its CRDs and %s: retry in a few seconds. If this lasts, run '%[2]s adopt %[1]s' to finish, or '%[2]s adopt %[1]s --undo' to go back", group, program)
}

// retryLater has a Retry-After, on which client-go tries again by itself.
func retryLater(message string) error {
	err := apierrors.NewServiceUnavailable(message)
	err.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	return err
}
