package server

import (
	"context"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/standalone"
	"github.com/strata/strata/internal/support/printable"
)

// The checks in this file refuse a start whose missing flag would show clients an empty
// store in place of theirs. Behind a cluster, the store's identity guards against that.

// checkEtcdServersNotForgotten relies on an embedded database being made before the folder's CA.
func (s *instance) checkEtcdServersNotForgotten() error {
	if s.folder.HasDatabase() || !standalone.HasServed(s.folder) {
		return nil
	}
	return fmt.Errorf("the data folder %q has been served from, and has no database: give the --etcd-servers that it was used with, "+
		"or another --data-dir to start with no objects", s.dataDir)
}

// checkPrefixNotForgotten looks for the API under another prefix of an embedded etcd, unless it is under the default one.
func (s *instance) checkPrefixNotForgotten(ctx context.Context) error {
	if !s.embedsEtcd() || s.given("etcd-prefix") {
		return nil
	}
	own, err := s.clients.Main.Get(ctx, layout.Prefix(layout.DefaultPrefix).Records(), clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil || own.Count > 0 {
		return err
	}
	return etcd.NewSource(s.clients.Main).Scan(ctx, "/", clientv3.GetPrefixRangeEnd("/"), func(page etcd.Page) error {
		for _, kv := range page.KVs {
			if prefix, _, found := strings.Cut(string(kv.Key), layout.Prefix("/").Records()); found {
				return fmt.Errorf("the data folder %q has its data under another prefix: give --etcd-prefix=%s, or --etcd-prefix=%s to start with no objects",
					s.dataDir, printable.Word(prefix+"/"), layout.DefaultPrefix)
			}
		}
		return nil
	})
}
