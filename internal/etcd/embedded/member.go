package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"google.golang.org/grpc"
)

const (
	// memberFile holds the ID of a database that is one of several members. It
	// lies in the database's directory, so that the two come and go together.
	memberFile     = etcdDir + "/" + memberFileName
	memberFileName = "member-id"
	// removedDir is the last database that its cluster no longer counted as a member.
	removedDir = etcdDir + ".removed"
)

// Member is a folder's place in an etcd of several members.
type Member struct {
	Name string
	// PeerURL is where the others reach this member, and ListenURL where it listens for them.
	PeerURL, ListenURL url.URL
	TLS                transport.TLSInfo
	Peers              Peers
	// Requests sees each request of this member's clients.
	Requests *Requests
}

// Peers are the other members, as far as keeping the database small concerns them.
type Peers interface {
	// TakeTurn reports whether this member may defragment. No other may until done is called.
	TakeTurn(ctx context.Context) (done func(), ok bool)
	// Away reports whether the named member does not answer.
	Away(ctx context.Context, name string) bool
}

type noPeers struct{}

func (noPeers) TakeTurn(context.Context) (func(), bool) { return func() {}, true }
func (noPeers) Away(context.Context, string) bool       { return true }

// IsMember reports whether the folder's database is one of several members.
func (f *Folder) IsMember() bool { return fileutil.Exist(f.Path(memberFile)) }

// MemberID returns the ID of a database that is a member.
func (f *Folder) MemberID() (uint64, error) {
	content, err := f.ReadFile(memberFile)
	if err != nil {
		return 0, err
	}
	id, err := strconv.ParseUint(string(content), 16, 64)
	if err != nil {
		return 0, f.cannotOpen(err)
	}
	return id, nil
}

// Found makes the folder's lone database, or a new one, the first member of several.
func (f *Folder) Found(ctx context.Context, quota int64, m Member) error {
	if err := f.ensureDatabase(ctx, quota); err != nil {
		return err
	}
	config := etcdConfig(f.Path(etcdDir), quota)
	config.SnapshotCount = 1
	etcd, err := launch(ctx, config)
	if err != nil {
		return f.cannotOpen(err)
	}
	id := etcd.Server.MemberID()
	_, err = etcd.Server.UpdateMember(ctx, membership.Member{ID: id, RaftAttributes: membership.RaftAttributes{PeerURLs: []string{m.PeerURL.String()}}})
	// Two more entries bring a snapshot, so that no member which joins replays
	// the log from when this one had no address.
	for range 2 {
		if err == nil {
			_, err = etcd.Server.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
		}
	}
	etcd.Close()
	if err != nil {
		return fmt.Errorf("giving the database in %q an address: %w", f.path, err)
	}
	return f.WriteFile(memberFile, []byte(id.String()))
}

// Join copies the database from the others, who have just added this member.
// members lists them all as NAME=PEER_URL,…. If it fails or is killed, the folder
// is left without a database.
func (f *Folder) Join(ctx context.Context, quota int64, m Member, members string) error {
	return f.publish(etcdDir, func(draft string) error {
		config := m.config(draft, quota)
		config.ClusterState, config.InitialCluster = embed.ClusterStateFlagExisting, members
		etcd, err := launch(ctx, config)
		if err != nil {
			return err
		}
		id := etcd.Server.MemberID()
		etcd.Close()
		return writeSynced(filepath.Join(draft, memberFileName), []byte(id.String()))
	})
}

// SetAside leaves the folder without a database. It keeps the one that it had,
// in place of any that was set aside before, and returns where.
func (f *Folder) SetAside() (string, error) {
	aside := f.Path(removedDir)
	return aside, errors.Join(os.RemoveAll(aside), os.Rename(f.Path(etcdDir), aside))
}

// StartMember is StartEtcd for a database that is a member. It waits for a quorum.
func (f *Folder) StartMember(ctx context.Context, quota int64, m Member, log *slog.Logger) (*Etcd, error) {
	config := m.config(f.Path(etcdDir), quota)
	config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.ChainUnaryInterceptor(m.Requests.intercept)}
	return f.start(ctx, config, newSpace(f, quota, m.Peers, log))
}

// Voters returns the number of members that have a vote.
func (e *Etcd) Voters() int { return len(e.voters()) }

func (e *Etcd) voters() []*membership.Member {
	return slices.DeleteFunc(e.server.Server.Cluster().Members(), func(m *membership.Member) bool { return m.IsLearner })
}

// Leads reports whether this member is the leader.
func (e *Etcd) Leads() bool { return e.server.Server.Leader() == e.server.Server.MemberID() }

// HandLeadTo makes the named member the leader in place of this one.
func (e *Etcd) HandLeadTo(ctx context.Context, name string) error {
	server := e.server.Server
	for _, other := range e.voters() {
		if other.Name == name {
			return server.MoveLeader(ctx, uint64(server.MemberID()), uint64(other.ID))
		}
	}
	return fmt.Errorf("%s is not a member with a vote", name)
}

// Voting reports whether this member has caught up with the others and been given a vote.
func (e *Etcd) Voting() bool { return !e.server.Server.IsLearner() }

// HasLeader reports whether this member is part of a quorum.
func (e *Etcd) HasLeader() bool { return e.server.Server.Leader() != 0 }

func (m Member) config(dir string, quota int64) *embed.Config {
	config, defaults := etcdConfig(dir, quota), embed.NewConfig()
	config.Name, config.InitialCluster = m.Name, m.Name+"="+m.PeerURL.String()
	config.ListenPeerUrls, config.AdvertisePeerUrls = []url.URL{m.ListenURL}, []url.URL{m.PeerURL}
	config.PeerTLSInfo = m.TLS
	config.TickMs, config.ElectionMs = defaults.TickMs, defaults.ElectionMs
	// A member that falls further behind gets a copy of the database.
	config.SnapshotCatchUpEntries = config.SnapshotCount
	// Both of the others may be joining.
	config.MaxLearners = 2
	return config
}
