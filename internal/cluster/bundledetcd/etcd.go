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
	"github.com/strata/strata/internal/etcd/embedded"
)

// Config says where the etcd keeps its data and certificate, and where it listens.
type Config struct {
	DataDir string
	// Quota is zero to keep the last one that was given.
	Quota   int64
	Address net.IP
	// Port is for clients.
	Port    uint16
	Members Members
	Keeper  certsecret.Keeper
	Log     *slog.Logger
}

func (c Config) listenAddress(port uint16) string { return hostPort(c.Address.String(), port) }

func hostPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// Run serves until stop is done, and after that until the quorum can spare this member.
func Run(stop context.Context, c Config) error {
	running, fail := context.WithCancelCause(context.WithoutCancel(stop))
	defer fail(nil)
	err := run(running, stop, c, fail)
	switch {
	case stop.Err() != nil:
		return nil
	case running.Err() != nil:
		return context.Cause(running)
	}
	return err
}

func run(ctx, stop context.Context, c Config, fail context.CancelCauseFunc) error {
	// A member that has not started to serve has nothing to wait for.
	keepRunningAtStop := context.AfterFunc(stop, func() { fail(nil) })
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
	peers := &peers{Members: c.Members, clientPort: c.Port, credentials: credentials, log: c.Log}
	etcd, err := startMember(ctx, c, folder, peers)
	if err != nil {
		return err
	}
	keepRunningAtStop()
	go func() {
		<-etcd.Stopped()
		fail(fmt.Errorf("etcd has stopped: check the disk under %q", c.DataDir))
	}()
	return serve(ctx, stop, c, etcd, peers)
}
