package adoption

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/liveservers"
)

const (
	retryInterval = 500 * time.Millisecond
	// rereadInterval bounds a watch, which would wait in silence on an etcd that has been replaced.
	rereadInterval = 2 * time.Second
	// trustFor is how long a reading of the record holds. It is less than the time
	// after which a server that stalls is no longer live, and no run waits for it.
	trustFor = liveservers.TTL / 2
	// seenFor is how long a server's answer is kept. Each run asks anew.
	seenFor = 10 * time.Minute
)

// Gate holds one server's requests for a group to the phase of its move.
type Gate struct {
	Journal
	program, group, server string

	state atomic.Pointer[state]
	// readAt is when the last reading of the record began.
	readAt atomic.Pointer[time.Time]
	// left is set while the group has no record and the cluster serves it.
	left atomic.Bool
	// writes is held, shared, by each write in flight.
	writes sync.RWMutex
}

type state struct {
	Record
	// replaced is closed when there is a newer state.
	replaced chan struct{}
}

// Gates has a Gate for each group of a server.
type Gates map[string]*Gate

// NewGates reads each group's record. The server must be among the live ones
// already, or a run might not wait for it.
func NewGates(ctx context.Context, live etcd.Live, server string) (Gates, error) {
	gates := Gates{}
	for _, group := range live.Catalog.Groups() {
		g := &Gate{Journal: NewJournal(live, group), program: live.Catalog.Name, group: group, server: server}
		g.readAt.Store(new(time.Now()))
		record, err := g.Read(ctx)
		if err != nil {
			return nil, err
		}
		g.obey(record)
		gates[group] = g
	}
	return gates, nil
}

// Follow keeps the gates up to date until ctx ends.
func (gates Gates) Follow(ctx context.Context) {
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

func (g *Gate) follow(ctx context.Context) error {
	ctx = clientv3.WithRequireLeader(ctx)
	var acknowledged int64
	for {
		began := time.Now()
		record, revision, err := g.read(ctx)
		if err != nil {
			return err
		}
		g.obey(record)
		if g.readAt.Store(&began); record.Phase != None && record.Revision != acknowledged {
			if err := g.acknowledge(ctx, record); err != nil {
				return err
			}
		}
		acknowledged = record.Revision
		watching, cancel := context.WithTimeout(ctx, rereadInterval)
		change := <-g.client.Watch(watching, g.recordKey(), clientv3.WithRev(revision+1))
		timedOut := watching.Err() != nil
		if cancel(); !timedOut && len(change.Events) == 0 {
			return change.Err()
		}
	}
}

func (g *Gate) obey(record Record) {
	old := g.state.Load()
	if old != nil && old.Revision == record.Revision {
		return
	}
	if record.Phase != None {
		// A record that goes in such a phase leaves the group with the cluster.
		g.left.Store(!record.Phase.RoutesToStrata())
	}
	g.state.Store(&state{Record: record, replaced: make(chan struct{})})
	if old != nil {
		close(old.replaced)
	}
}

// acknowledge tells the command that no write from an earlier phase is in flight.
func (g *Gate) acknowledge(ctx context.Context, record Record) error {
	if record.Phase != Adopted {
		g.writes.Lock()
		defer g.writes.Unlock()
	}
	lease, err := g.client.Grant(ctx, int64(seenFor/time.Second))
	if err == nil {
		_, err = g.client.Put(ctx, g.seenKey(g.server), strconv.FormatInt(record.Revision, 10), clientv3.WithLease(lease.ID))
	}
	return err
}

// Watch calls changed at once, and again whenever the record changes, until ctx ends.
func (g *Gate) Watch(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		now := g.state.Load()
		changed()
		select {
		case <-now.replaced:
		case <-ctx.Done():
		}
	}
}

// Leave says whether the cluster serves the group, which matters while it has no record.
func (g *Gate) Leave(toCluster bool) { g.left.Store(toCluster) }

// Left returns what Leave was last told, or what the last record implied.
func (g *Gate) Left() bool { return g.left.Load() }

// Moving reports whether the group is between its CRDs and Strata.
func (g *Gate) Moving() bool { return !g.state.Load().Phase.AtRest() }

// Serves reports whether Strata answers reads of the group.
func (g *Gate) Serves() bool { return g.serves(g.state.Load()) }

func (g *Gate) serves(s *state) bool {
	if s.Phase == None {
		return !g.left.Load()
	}
	return s.Phase.servesReads()
}

func (g *Gate) admitRead() (*state, error) {
	s := g.state.Load()
	if !g.serves(s) {
		return nil, retryLater(fmt.Sprintf("the cluster serves %s from its CRDs, until '%s adopt %[1]s' has run", g.group, g.program))
	}
	return s, nil
}

func (g *Gate) admitWrite() error {
	s, err := g.admitRead()
	if err == nil && !s.Phase.AtRest() {
		return retryLater(PauseMessage(g.program, g.group))
	}
	return err
}

// confirm asks etcd if this server has stalled, as it may have slept through an undo.
func (g *Gate) confirm(ctx context.Context) error {
	obeyed := g.state.Load()
	if obeyed.Phase == None || time.Since(*g.readAt.Load()) < trustFor {
		return nil
	}
	if record, err := g.Read(ctx); err != nil || record.Revision != obeyed.Revision {
		return retryLater("this server is catching up with etcd: retry in a few seconds")
	}
	return nil
}

// readObjects asks again afterwards, as a slow read may find a store that an undo has emptied.
func (g *Gate) readObjects(ctx context.Context, do func(*state) error) error {
	now, err := g.admitRead()
	if err != nil {
		return err
	}
	err = do(now)
	outdated := g.confirm(ctx)
	_, refusal := g.admitRead()
	return cmp.Or(outdated, refusal, err)
}

func (g *Gate) write(ctx context.Context, do func() error) error {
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
