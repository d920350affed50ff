//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/test/cluster"
)

const etcdQuota = 16 << 20

// TestMain lets the test binary stand in for the etcd program, so that the
// suite needs Go alone.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "etcd" {
		etcdmain.Main(os.Args[1:])
		return
	}
	m.Run()
}

// member is one process of an etcd cluster.
type member struct {
	url  string
	args []string
	// log has the output of all its runs.
	log string
	*cluster.Process
}

func (m *member) start(t *testing.T) {
	process, err := cluster.StartProcess(m.log, os.Args[0], m.args...)
	check(t, err)
	m.Process = process
}

type etcdCluster struct {
	members []*member
	urls    []string
	client  *clientv3.Client
	network *network
}

func startEtcdCluster(t *testing.T) *etcdCluster {
	c := &etcdCluster{network: &network{t: t}}
	var peers []string
	for i := range 3 {
		name := memberNode(i)
		url, peerURL := fmt.Sprint("http://127.0.0.1:", servertest.FreePort(t)), fmt.Sprint("http://127.0.0.1:", servertest.FreePort(t))
		routed := c.network.route(link{to: name}, peerURL)
		c.urls, peers = append(c.urls, url), append(peers, name+"="+routed)
		c.members = append(c.members, &member{url: url, log: filepath.Join(t.TempDir(), "log"), args: []string{
			"etcd", "--name", name, "--data-dir", filepath.Join(t.TempDir(), name), "--log-level", "error",
			"--listen-client-urls", url, "--advertise-client-urls", url,
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", routed,
			"--quota-backend-bytes", fmt.Sprint(etcdQuota), "--snapshot-count", "500", "--snapshot-catchup-entries", "200",
		}})
	}
	for _, m := range c.members {
		m.args = append(m.args, "--initial-cluster", strings.Join(peers, ","))
		m.start(t)
		t.Cleanup(func() {
			m.Kill()
			if t.Failed() {
				t.Logf("etcd at %s:\n%s", m.url, tail(m.Log()))
			}
		})
	}
	c.client = servertest.Connect(t, c.urls...)
	c.leader(t)
	return c
}

// leader waits until every member answers and follows the same leader, and returns its index.
func (c *etcdCluster) leader(t *testing.T) (index int) {
	retry(t, func(ctx context.Context) error {
		leaders := map[uint64]bool{}
		index = -1
		for i, url := range c.urls {
			status, err := c.client.Status(ctx, url)
			if err != nil {
				return err
			}
			c.network.members.Store(fmt.Sprintf("%x", status.Header.MemberId), memberNode(i))
			if leaders[status.Leader] = true; status.Leader == status.Header.MemberId {
				index = i
			}
		}
		if index < 0 || len(leaders) > 1 {
			return errors.New("etcd has no leader")
		}
		return nil
	})
	return index
}

// retry repeats an attempt, each with a deadline, until one succeeds.
func retry(t *testing.T, attempt func(context.Context) error) {
	t.Helper()
	servertest.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		return attempt(ctx)
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tail(log string) string { return log[max(0, len(log)-4000):] }
