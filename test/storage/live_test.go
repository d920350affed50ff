package storage

import (
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
)

func (s site) live() etcd.Live {
	return etcd.NewLive(s.etcd, etcdtest.Catalog(s.t, nil), layout.DefaultPrefix, encryption.Config{})
}

// record adds a live server that writes a version, and lets adjust change its record.
func (s site) record(id, version string, adjust func(*liveservers.Resource)) (leave func()) {
	live := s.live()
	server := liveservers.Describe(id, live.Catalog, func(*kind.Kind) string { return version }, func(*kind.Kind, string) bool { return true })
	if entry := server.Resources[resource]; adjust != nil {
		adjust(&entry)
		server.Resources[resource] = entry
	}
	leave, err := live.Servers.Register(s.t.Context(), server)
	check(s.t, err)
	s.t.Cleanup(leave)
	return leave
}
