// Package membership lets a server join the others on an etcd. It checks that the
// server fits what etcd holds and what the others write, records it and its
// definitions there, and follows the others as they come and go.
package membership

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/callers"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
)

// Settings describe one server.
type Settings struct {
	// ID is as in liveservers.Server.
	ID             string
	StorageVersion func(*kind.Kind) string
	Served         func(k *kind.Kind, version string) bool
	Log            *slog.Logger
	// Fail ends the server, if a check that outlasts Join fails.
	Fail func(error)
}

// Member is a server that has joined the live servers.
type Member struct {
	resources map[*kind.Kind]*Resource
	// Record is what the server says of itself to the others.
	Record liveservers.Server
	// Leave ends the background work and removes the server's record. Call it
	// after the server's last write.
	Leave func()

	// large is set if a resource has more than largeResource objects.
	large bool
	// earlier has the IDs of the servers that were live before this one, and outlived is set once none is.
	earlier  []string
	outlived atomic.Bool
}

// Resource is one server's storage of one kind.
type Resource struct {
	etcd.Resource
	// Calls is told of every request.
	Calls *callers.Recorder

	Live etcd.Live
	// Own is what this server says of the resource to the others.
	Own liveservers.Resource
	Log *slog.Logger

	// lastKey is the encryption key that was written before this server started.
	lastKey encryption.Key

	// unreadBy says why writes are refused, while a live server could not read them.
	unreadBy atomic.Pointer[string]
	// checked is closed once every stored value has been checked. For a large resource that happens while the server serves.
	checked chan struct{}
	// archived is set once etcd has this server's definition, which the values that it writes name.
	archived atomic.Bool

	serversChanged chan struct{}
}

// ServersChanged delivers a signal after each change of the live servers, to one receiver.
func (r *Resource) ServersChanged() <-chan struct{} { return r.serversChanged }

// CheckReaders returns the answer to a write, while a live server could not read it.
func (r *Resource) CheckReaders() error {
	if reason := r.unreadBy.Load(); reason != nil {
		return apierrors.NewServiceUnavailable(*reason)
	}
	return nil
}

// Join records a server, unless it could not read what etcd holds or what a live
// server writes, or a live server could not read what it writes.
func Join(ctx context.Context, live etcd.Live, settings Settings) (*Member, error) {
	record := liveservers.Describe(settings.ID, live.Catalog, settings.StorageVersion, settings.Served)
	m := &Member{resources: map[*kind.Kind]*Resource{}, Record: record}
	for _, k := range live.Catalog.Kinds {
		r := &Resource{
			Resource: live.Resource(k), Live: live, Log: settings.Log.With("resource", k.GroupResource().String()),
			checked: make(chan struct{}), serversChanged: make(chan struct{}, 1),
		}
		r.Calls = callers.NewRecorder(live, r.Callers)
		r.Own = record.Resources[r.Name()]
		r.Own.WriteKey, r.Own.ReadKeys = r.Keyring.WriteKey(), r.Keyring.Keys
		var err error
		if r.Own.Fields, err = k.FieldsDigest(); err != nil {
			return nil, err
		}
		if r.lastKey, err = live.RecordedKey(ctx, r.Resource); err != nil {
			return nil, err
		}
		record.Resources[r.Name()], m.resources[k] = r.Own, r
	}

	// A server that must refuse does so unrecorded, or each of its restarts
	// would disturb the others.
	var err error
	if m.earlier, err = m.checkServers(ctx, live, settings.ID); err != nil {
		return nil, err
	}
	for _, k := range live.Catalog.Kinds {
		if err := live.CheckKeysGiven(ctx, m.resources[k].Resource); err != nil {
			return nil, err
		}
		if err := m.resources[k].checkStored(ctx, largeResource); errors.Is(err, errTooMany) {
			m.large = true
		} else if err != nil {
			return nil, err
		} else {
			close(m.resources[k].checked)
		}
	}
	leave, err := overrides.Register(ctx, live, record)
	if err != nil {
		return nil, err
	}
	// Of two servers that start together, at least one sees the other now.
	if _, err := m.checkServers(ctx, live, settings.ID); err != nil {
		leave()
		return nil, err
	}
	if err := m.recordDefinitions(ctx); err != nil {
		leave()
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	tasks.Go(func() { live.Servers.Watch(ctx, func(servers []liveservers.Server) { m.observe(ctx, servers) }) })
	for _, r := range m.resources {
		tasks.Go(func() { r.Calls.Run(ctx) })
		tasks.Go(func() {
			if err := r.finishCheck(ctx); err != nil && ctx.Err() == nil {
				settings.Fail(err)
			}
		})
	}
	m.Leave = func() {
		cancel()
		tasks.Wait()
		leave()
	}
	return m, nil
}

// Resource returns the storage of one of the catalog's kinds.
func (m *Member) Resource(k *kind.Kind) *Resource { return m.resources[k] }

// observe catches what the checks at start cannot: a server that joined while
// this one's record had lapsed.
func (m *Member) observe(ctx context.Context, servers []liveservers.Server) {
	m.outlived.Store(!slices.ContainsFunc(servers, func(s liveservers.Server) bool { return slices.Contains(m.earlier, s.ID) }))
	for _, r := range m.resources {
		if reason := r.unreadReason(servers); reason == "" {
			r.unreadBy.Store(nil)
		} else if r.unreadBy.Swap(&reason) == nil {
			r.Log.Warn("Refusing writes", "reason", reason)
		}
		select {
		case r.serversChanged <- struct{}{}:
		default:
		}
	}
	for _, r := range m.resources {
		r.RefreshHistory()
		r.keepDefinition(ctx, servers)
	}
}
