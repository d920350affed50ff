package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"k8s.io/apimachinery/pkg/util/wait"
)

// attachTimeout bounds the wait for a server that is starting or stopping.
const attachTimeout = 10 * time.Second

// Attach returns the URL of a data folder's etcd: that of its running server,
// or else of one that is started here and holds the folder until detach. It
// never makes a folder or a database.
func Attach(ctx context.Context, dir string) (endpoint string, detach func(), err error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return "", nil, err
	}
	if !fileutil.Exist(filepath.Join(path, etcdDir)) {
		return "", nil, fmt.Errorf("there is no database in %q: give --data-dir the folder of a standalone server, or use --etcd-servers", path)
	}
	// The database is started under ctx, as a large one may take longer than the wait.
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, attachTimeout, true, func(context.Context) (bool, error) {
		folder, err := Open(path)
		if err == nil {
			endpoint, detach, err = folder.attachStopped(ctx)
		} else if errors.Is(err, errHeld) {
			endpoint, detach, err = attachRunning(path)
		}
		return endpoint != "", err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = fmt.Errorf("the process that holds %q does not serve its database: if it uses an external etcd, give the same --etcd-servers", path)
	}
	return endpoint, detach, err
}

// attachRunning returns no endpoint if the folder's holder does not listen yet.
func attachRunning(path string) (string, func(), error) {
	socket, err := findSocket(path)
	if err != nil {
		return "", nil, err
	}
	conn, err := net.Dial("unix", socket.path)
	if err != nil {
		socket.release()
		return "", nil, nil
	}
	_ = conn.Close()
	return socket.endpoint(), socket.release, nil
}

func (f *Folder) attachStopped(ctx context.Context) (string, func(), error) {
	// The quota is the server's to set, and must not stand in the way of a repair.
	etcd, err := f.StartEtcd(ctx, MaxQuota, slog.New(slog.DiscardHandler))
	if err != nil {
		_ = f.Close()
		return "", nil, err
	}
	detach := func() {
		etcd.Close()
		_ = f.Close()
	}
	if err := etcd.EndLeases(ctx); err != nil {
		detach()
		return "", nil, err
	}
	return etcd.Endpoint(), detach, nil
}

// Create makes a data folder whose database is written by fill. fill gets the
// path of an etcd data directory that does not exist yet, and must give the
// member MemberName, PeerURL and ClusterToken. If it fails or is killed, the
// folder is left without a database.
func Create(dir string, fill func(etcdDataDir string) error) error {
	folder, err := Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	if fileutil.Exist(folder.Path(etcdDir)) {
		return fmt.Errorf("%q already holds a database, which is never overwritten: give --data-dir a new folder", folder.path)
	}
	return folder.publish(etcdDir, fill)
}
