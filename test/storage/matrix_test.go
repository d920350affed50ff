//go:build stores

package storage

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/servertest"
)

func TestEveryCommand(t *testing.T) {
	t.Parallel()
	newSite(t).everyCommand()
}

func TestAServerIsLiveUntilItIsKilled(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	running := servertest.StartProcess(t, servertest.Binary(t), s.flags...)
	live := func() int {
		servers, _, err := s.live().Servers.List(t.Context())
		check(t, err)
		return len(servers)
	}
	for end := time.Now().Add(liveservers.TTL * 3 / 2); time.Now().Before(end); time.Sleep(time.Second) {
		same(t, "live servers", live(), 1)
	}
	running.Kill()
	servertest.Eventually(t, func() error {
		if n := live(); n > 0 {
			return fmt.Errorf("%d servers are live", n)
		}
		return nil
	})
}

func TestTooOldAnEtcd(t *testing.T) {
	s := siteOn(t, "etcd-3.4.16")
	s.plant(2)
	s.refusesToServe(nil, "is version 3.4.16", "needs 3.4.29, 3.5.11 or later")
	newSite(t).recovers([4]int{2, 0, 0, 0}, s.backUp())
}

func TestTheOldestEtcd(t *testing.T) {
	s := siteOn(t, "etcd-3.5.11", "--quota-backend-bytes=4194304")
	running := s.serve()
	contains(t, running.Log(), "clients will fall back to lists")
	running.create(v1, "pool", minimalSpec[v1])
	servertest.Eventually(t, func() error {
		if _, err := s.etcd.Put(t.Context(), "/filling", strings.Repeat("x", 1<<20)); err == nil {
			return fmt.Errorf("etcd has room")
		}
		return nil
	})
	running.send(http.StatusInsufficientStorage, http.MethodPost, path(v1, ""), "application/yaml", manifest(v1, "late", minimalSpec[v1]))
	running.remove("pool")
}
