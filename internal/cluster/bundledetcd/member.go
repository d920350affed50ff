package bundledetcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/internal/etcd/embedded"
)

const (
	retryInterval = 500 * time.Millisecond
	// copyTimeout bounds one attempt to copy a database of the largest size.
	copyTimeout = 15 * time.Minute
)

// Members describes an etcd of three members.
type Members struct {
	// Hosts lead to one member each, and are also their names. Only the first
	// ever makes a new database.
	Hosts []string
	// Self is one of Hosts.
	Self string
	// Alone is set while only the first member has a pod. The others can join it later, without a restart.
	Alone               bool
	PeerPort, StatePort uint16
}

// Validate reports what is wrong with the flags behind m.
func (m Members) Validate() error {
	if len(m.Hosts) != 3 || sets.New(m.Hosts...).Delete("").Len() != 3 || !slices.Contains(m.Hosts, m.Self) {
		return errors.New("--members must be three different host names, and --member one of them")
	}
	if m.Alone && m.Self != m.Hosts[0] {
		return errors.New("only the first member runs alone: to have three, apply the manifests without --etcd-replicas 1")
	}
	return nil
}

func (m Members) others() []string {
	if m.Alone {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.Hosts), func(host string) bool { return host == m.Self })
}

// member brings one folder into the cluster.
type member struct {
	Config
	folder *embedded.Folder
	config embedded.Member
	peers  *peers
	// probeListener is open while this member passes its readiness probe with no database. See awaitFirst.
	probeListener net.Listener
}

// startMember returns once this member has the data and a vote.
func startMember(ctx context.Context, c Config, folder *embedded.Folder, peers *peers) (*embedded.Etcd, error) {
	m := &member{Config: c, folder: folder, peers: peers}
	m.config = embedded.Member{
		Name:      c.Members.Self,
		PeerURL:   url.URL{Scheme: "https", Host: hostPort(c.Members.Self, c.Members.PeerPort)},
		ListenURL: url.URL{Scheme: "https", Host: c.listenAddress(c.Members.PeerPort)},
		TLS:       peers.credentials.files(),
		Peers:     peers,
		Requests:  &peers.requests,
	}
	if err := m.peers.serveState(ctx, c.listenAddress(c.Members.StatePort)); err != nil {
		return nil, err
	}
	defer m.closeProbeListener()
	if err := m.leaveIfRemoved(ctx); err != nil {
		return nil, err
	}
	if err := m.retry(ctx, "Waiting to become a member", m.joinOrFound); err != nil {
		return nil, err
	}
	quota, err := m.quota(0)
	if err != nil {
		return nil, err
	}
	c.Log.Info("Opening the database", "quota", resource.NewQuantity(quota, resource.BinarySI).String())
	slow := time.AfterFunc(leaderTimeout, func() {
		c.Log.Warn("Waiting for a quorum: this is one of three members, and another must run too, with its data")
	})
	etcd, err := folder.StartMember(ctx, quota, m.config, c.Log)
	slow.Stop()
	if err != nil {
		return nil, err
	}
	if err := m.retry(ctx, "Waiting for a vote", func(ctx context.Context) error { return m.promote(ctx, etcd) }); err != nil {
		etcd.Close()
		return nil, err
	}
	return etcd, nil
}

// retry repeats a step until it works, and logs each new reason why it does not.
func (m *member) retry(ctx context.Context, message string, step func(context.Context) error) error {
	logged := ""
	backoff := wait.Backoff{Duration: retryInterval, Jitter: 1}
	return backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := step(ctx)
		if err != nil && err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			m.Log.Info(message, "reason", logged)
		}
		return err == nil, nil
	})
}

// leaveIfRemoved sets aside the database of a volume that comes back after another has replaced it in the cluster.
func (m *member) leaveIfRemoved(ctx context.Context) error {
	if !m.folder.IsMember() || m.Members.Alone {
		return nil
	}
	id, err := m.folder.MemberID()
	if err != nil {
		return err
	}
	removed := false
	// If the others have no quorum, they are waiting for this member.
	_ = m.call(ctx, func(ctx context.Context, cluster clientv3.Cluster) error {
		list, err := cluster.MemberList(ctx)
		removed = err == nil && !slices.ContainsFunc(list.Members, func(other *pb.Member) bool { return other.ID == id })
		return err
	})
	if !removed {
		return nil
	}
	aside, err := m.folder.SetAside()
	m.Log.Warn("This volume's database is no longer a member, so a new copy takes its place", "keptAt", aside)
	return err
}

// joinOrFound makes the folder a member. A cluster begins only if both of the others
// say that they are empty: one that is silent may hold the data, and two
// databases behind one address would each have half of the writes.
func (m *member) joinOrFound(ctx context.Context) error {
	if m.folder.IsMember() {
		return nil
	}
	hasDatabase := m.folder.HasDatabase()
	m.peers.empty.Store(!hasDatabase)
	var holders, silent []string
	var theirQuota int64
	for _, host := range m.Members.others() {
		if other, err := m.peers.stateOf(ctx, host); err != nil {
			silent = append(silent, host)
		} else if !other.Empty {
			holders, theirQuota = append(holders, host), max(theirQuota, other.Quota)
		}
	}
	quota, err := m.quota(theirQuota)
	if err != nil {
		return err
	}
	first := m.Members.Hosts[0]
	switch {
	case len(holders) > 0 && hasDatabase:
		return fmt.Errorf("this member has a database of its own, and %s has another: replace the volumes that hold the one that you do not want", holders[0])
	case len(holders) > 0:
		m.closeProbeListener()
		return m.join(ctx, quota)
	case !hasDatabase && m.Members.Self != first:
		return m.awaitFirst(ctx, slices.Contains(silent, first))
	case len(silent) > 0:
		return fmt.Errorf("%s must answer first, as it may hold the data", strings.Join(silent, " and "))
	}
	m.peers.empty.Store(false)
	m.Log.Info("Starting a cluster", "withExistingData", hasDatabase)
	return m.folder.Found(ctx, quota, m.config)
}

// awaitFirst says why an empty member cannot start. A first member that serves
// clients but tells no state is a database from before there were members, which
// takes no others until its pod is replaced. A StatefulSet replaces that pod only
// when the others are ready, so this one opens the port that its probe tries.
func (m *member) awaitFirst(ctx context.Context, firstIsSilent bool) error {
	first := m.Members.Hosts[0]
	if !firstIsSilent || !m.peers.serves(ctx, first) {
		m.closeProbeListener()
		return errors.New("no member has offered a database yet")
	}
	if m.probeListener == nil {
		listener, err := net.Listen("tcp", m.listenAddress(m.Port))
		if err != nil {
			return err
		}
		m.probeListener = listener
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_ = conn.Close()
			}
		}()
	}
	return fmt.Errorf("%s takes other members once the rollout has replaced its pod", first)
}

func (m *member) closeProbeListener() {
	if m.probeListener != nil {
		_ = m.probeListener.Close()
		m.probeListener = nil
	}
}

// join takes the place of whichever member had this address. That one has
// forgotten its votes, so this is a new member, with no vote until it has the data.
func (m *member) join(ctx context.Context, quota int64) error {
	self := m.config.PeerURL.String()
	var members []string
	err := m.call(ctx, func(ctx context.Context, cluster clientv3.Cluster) error {
		list, err := cluster.MemberList(ctx)
		if err != nil {
			return errors.New("no other member is ready, so none can add this one")
		}
		for _, old := range list.Members {
			if slices.Contains(old.PeerURLs, self) {
				if _, err := cluster.MemberRemove(ctx, old.ID); err != nil {
					return fmt.Errorf("removing the member that was here before: %w", err)
				}
			}
		}
		added, err := cluster.MemberAddAsLearner(ctx, []string{self})
		if err != nil {
			return fmt.Errorf("adding this member: %w", err)
		}
		for _, other := range added.Members {
			// One that has not started yet has no name.
			address, err := url.Parse(other.PeerURLs[0])
			if err != nil {
				return err
			}
			members = append(members, address.Hostname()+"="+address.String())
		}
		return nil
	})
	if err != nil {
		return err
	}
	m.peers.empty.Store(false)
	m.Log.Info("Copying the database from the other members")
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	return m.folder.Join(ctx, quota, m.config, strings.Join(members, ","))
}

func (m *member) promote(ctx context.Context, etcd *embedded.Etcd) error {
	if etcd.Voting() {
		return nil
	}
	id, err := m.folder.MemberID()
	if err != nil {
		return err
	}
	err = m.call(ctx, func(ctx context.Context, cluster clientv3.Cluster) error {
		_, err := cluster.MemberPromote(ctx, id)
		return err
	})
	if err != nil && !errors.Is(err, rpctypes.ErrMemberNotLearner) {
		return err
	}
	// Until this member has applied its own promotion, it would refuse clients.
	return wait.PollUntilContextTimeout(ctx, leaderPollInterval, peerTimeout, true, func(context.Context) (bool, error) { return etcd.Voting(), nil })
}

// call makes requests of whichever other members are ready.
func (m *member) call(ctx context.Context, requests func(context.Context, clientv3.Cluster) error) error {
	config := clientv3.Config{TLS: m.peers.credentials.tls(), Logger: zap.NewNop()}
	for _, host := range m.Members.others() {
		config.Endpoints = append(config.Endpoints, "https://"+hostPort(host, m.Port))
	}
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	return requests(ctx, client)
}
