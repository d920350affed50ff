package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The identity of the embedded etcd, which a restored snapshot must be given.
// It has no peers, and nothing listens at PeerURL.
const (
	MemberName   = "standalone"
	PeerURL      = "http://localhost:2380"
	ClusterToken = "standalone"
)

// Bounds on the size in bytes that the database may reach. The largest is the
// most that etcd recommends.
const (
	MinQuota     = 16 << 20
	DefaultQuota = 2 << 30
	MaxQuota     = 8 << 30
)

// Etcd is a folder's running etcd.
type Etcd struct {
	server *embed.Etcd
	socket socket

	stopUpkeep context.CancelFunc
	upkeep     sync.WaitGroup
}

// StartEtcd starts the folder's etcd, which is made if the folder has none, and
// keeps it within quota bytes until Close.
func (f *Folder) StartEtcd(ctx context.Context, quota int64, log *slog.Logger) (*Etcd, error) {
	if f.IsMember() {
		return nil, fmt.Errorf("the database in %q belongs to a member of a cluster's bundled etcd, and runs only in that member's pod", f.path)
	}
	if err := f.ensureDatabase(ctx, quota); err != nil {
		return nil, err
	}
	return f.start(ctx, etcdConfig(f.Path(etcdDir), quota), newSpace(f, quota, noPeers{}, log))
}

// HasDatabase reports whether the folder holds a database.
func (f *Folder) HasDatabase() bool { return fileutil.Exist(f.Path(etcdDir)) }

func (f *Folder) ensureDatabase(ctx context.Context, quota int64) error {
	if f.HasDatabase() {
		return nil
	}
	// An etcd that is killed before it has recorded its own membership never
	// starts again, so it gets its real name only after that.
	err := f.publish(etcdDir, func(draft string) error {
		server, err := launch(ctx, etcdConfig(draft, quota))
		if err == nil {
			server.Close()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot make a database in %q (%w): check that its disk has 256 MiB free", f.path, err)
	}
	return nil
}

func (f *Folder) start(ctx context.Context, config *embed.Config, space *space) (*Etcd, error) {
	if err := errors.Join(os.MkdirAll(f.Path(socketDir), 0o700), os.Chmod(f.Path(socketDir), 0o700)); err != nil {
		return nil, unusable(f.path, err)
	}
	socket, err := findSocket(f.path)
	if err != nil {
		return nil, err
	}
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Path: socket.path}}
	if f.IsMember() {
		// On a socket that serves HTTP too, etcd cuts off the calls under way when it closes.
		// With HTTP elsewhere, it tells its clients to leave, and answers what they have sent.
		config.ListenClientHttpUrls = []url.URL{{Scheme: "unix", Path: filepath.Join(filepath.Dir(socket.path), "http")}}
	}
	config.GRPCAdditionalServerOptions = append(config.GRPCAdditionalServerOptions, grpc.ChainUnaryInterceptor(space.intercept))
	server, err := launch(ctx, config)
	if err != nil {
		socket.release()
		return nil, f.cannotOpen(err)
	}
	space.server.Store(server.Server)
	e := &Etcd{server: server, socket: socket}
	upkeepCtx, stop := context.WithCancel(context.Background())
	e.stopUpkeep = stop
	// A database that was left full gets its room back before anything writes to it.
	space.reclaim(upkeepCtx, server.Server)
	e.upkeep.Go(func() {
		wait.UntilWithContext(upkeepCtx, func(ctx context.Context) { space.reclaim(ctx, server.Server) }, upkeepInterval)
	})
	if err := os.Chmod(socket.path, 0o600); err != nil {
		e.Close()
		return nil, unusable(f.path, err)
	}
	return e, nil
}

func (f *Folder) cannotOpen(cause error) error {
	otherwise := "restore a snapshot into a new folder"
	if f.IsMember() {
		otherwise = "replace this member's volume, and it copies the data from the other two"
	}
	return fmt.Errorf("cannot open the database in %q (%w): free some disk space, or %s", f.path, cause, otherwise)
}

// Endpoint returns the URL at which this process reaches the etcd.
func (e *Etcd) Endpoint() string { return e.socket.endpoint() }

// EndLeases removes what the folder's earlier servers left under a lease. etcd
// would renew those leases at start, and show a killed server as live.
func (e *Etcd) EndLeases(ctx context.Context) error {
	leases, err := e.server.Server.LeaseLeases(ctx, &pb.LeaseLeasesRequest{})
	for _, lease := range leases.GetLeases() {
		_, revokeErr := e.server.Server.LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: lease.ID})
		err = errors.Join(err, revokeErr)
	}
	return err
}

// Stopped is closed when the etcd has stopped, by Close or by itself.
func (e *Etcd) Stopped() <-chan struct{} { return e.server.Server.StopNotify() }

// Close stops the etcd. Its clients should be closed first.
func (e *Etcd) Close() {
	e.stopUpkeep()
	e.upkeep.Wait()
	e.server.Close()
	e.socket.release()
}

func etcdConfig(dir string, quota int64) *embed.Config {
	peer, _ := url.Parse(PeerURL)
	config := embed.NewConfig()
	config.Name, config.Dir = MemberName, dir
	config.InitialCluster, config.InitialClusterToken = MemberName+"="+PeerURL, ClusterToken
	config.ListenPeerUrls, config.AdvertisePeerUrls = nil, []url.URL{*peer}
	config.ListenClientUrls, config.AdvertiseClientUrls = nil, []url.URL{{Scheme: "unix", Path: socketFile}}
	config.EnableGRPCGateway = false
	config.QuotaBackendBytes = quota + headroom(quota)
	// A lone member waits out one election at every start.
	config.TickMs, config.ElectionMs = 40, 200
	// It has no follower to keep old entries for, in memory or on disk.
	config.SnapshotCount, config.SnapshotCatchUpEntries = 1000, 10
	config.MaxWalFiles, config.MaxSnapFiles = 2, 2
	config.WatchProgressNotifyInterval = 5 * time.Second
	// Clients are told of failed requests; only what ends the process is logged.
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(
		zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(os.Stderr), zapcore.DPanicLevel)))
	return config
}

// launch starts an etcd and waits until it serves.
func launch(ctx context.Context, config *embed.Config) (server *embed.Etcd, err error) {
	// etcd reports damaged files by panicking.
	defer func() {
		if cause := recover(); cause != nil {
			server, err = nil, fmt.Errorf("%v", cause)
		}
	}()
	if err := checkDatabase(datadir.ToBackendFileName(config.Dir)); err != nil {
		return nil, err
	}
	if server, err = embed.StartEtcd(config); err != nil {
		return nil, err
	}
	select {
	case <-server.Server.ReadyNotify():
		return server, nil
	case <-server.Server.StopNotify():
		err = errors.New("etcd stopped as it started")
	case <-ctx.Done():
		err = ctx.Err()
	}
	server.Server.HardStop()
	server.Close()
	return nil, err
}

// checkDatabase opens the file that etcd opens in a goroutine of its own, where
// its panic would be out of reach.
func checkDatabase(path string) error {
	if !fileutil.Exist(path) {
		return nil
	}
	database, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: 5 * time.Second})
	if err != nil {
		return err
	}
	return database.Close()
}
