// Package bundledetcd is the etcd that the manifests include when they are given
// none, as one member or three. Each is a data folder's etcd, which listens for
// clients only on a private socket, behind a port that admits only holders of a
// certificate from a Secret. It makes that certificate itself, so the manifests
// hold no key.
package bundledetcd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"

	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/storage/embedded"
)

// Config says where the etcd keeps its data and certificate, and where it listens.
type Config struct {
	DataDir string
	Quota   int64
	Address net.IP
	// Port is for clients.
	Port uint16
	// Members is empty for a lone member.
	Members Members
	Keeper  certsecret.Keeper
	Log     *slog.Logger
}

func (c Config) listenAddress(port uint16) string { return hostPort(c.Address.String(), port) }

func hostPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// Run serves until ctx is done.
func Run(ctx context.Context, c Config) error {
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := run(running, c, fail)
	switch {
	case ctx.Err() != nil:
		return nil
	case running.Err() != nil:
		return context.Cause(running)
	}
	return err
}

func run(ctx context.Context, c Config, fail context.CancelCauseFunc) error {
	c.Keeper.Aliases = c.Members.Hosts
	bundle, err := c.Keeper.Ensure(ctx)
	if err != nil {
		return err
	}
	credentials, err := newCredentials(bundle, c)
	if err != nil {
		return err
	}
	defer credentials.close()
	go c.Keeper.Run(ctx, func(bundle certsecret.Bundle) {
		if err := credentials.use(bundle); errors.Is(err, errNewAuthority) {
			fail(err)
		} else if err != nil {
			c.Log.Error("Cannot use the new certificate", "err", err)
		}
	})

	folder, err := embedded.Open(c.DataDir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	var etcd *embedded.Etcd
	if len(c.Members.Hosts) == 0 {
		etcd, err = folder.StartEtcd(ctx, c.Quota, c.Log)
	} else {
		etcd, err = startMember(ctx, c, folder, credentials)
	}
	if err != nil {
		return err
	}
	defer etcd.Close()
	go func() {
		<-etcd.Stopped()
		fail(fmt.Errorf("etcd has stopped: check the disk under %q", c.DataDir))
	}()
	return gate{etcd: etcd, credentials: credentials, log: c.Log}.run(ctx, c.listenAddress(c.Port))
}
