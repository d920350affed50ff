package storage

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/ops/snapshot"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apiserver"
)

const alertRules = "../../artifacts/monitoring/rules.yaml"

// scrape waits until the server's metrics match each pattern, which follows "strata_" at the start of a line.
func (s server) scrape(patterns ...string) (text string) {
	s.t.Helper()
	servertest.Eventually(s.t, func() error {
		text = s.get("/metrics")
		for _, pattern := range patterns {
			if !regexp.MustCompile(`(?m)^strata_` + pattern).MatchString(text) {
				return fmt.Errorf("no metric matches %s", pattern)
			}
		}
		return nil
	})
	return text
}

// schedule saves a snapshot each second until stop is called.
func (s site) schedule(dir string) (log *servertest.Output, stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	log, done := servertest.NewOutput(), make(chan error)
	go func() {
		done <- apiserver.Run(ctx, s.api, append([]string{"storage", "snapshot", dir, "--every=1s", "--keep=2"}, s.flags...), apiserver.Options{Stdout: log, Stderr: log})
	}()
	return log, func() { cancel(); check(s.t, <-done) }
}

// scrapeHealthy must not run beside other servers: the metrics belong to the process.
func scrapeHealthy(t *testing.T) string {
	s := newSite(t)
	running := s.serve()
	defer running.Stop()
	running.create(v1, "pool", minimalSpec[v1])
	_, stop := s.schedule(t.TempDir())
	defer stop()
	return running.scrape(`snapshot_age_seconds [01]$`, `snapshot_interval_seconds 1$`, `storage_objects\{.*"v1"\} 1$`, `etcd_up\{.*\} 1$`)
}

// scrapeTroubled returns the metrics of two servers that disagree, and have all else wrong that can be.
func scrapeTroubled(t *testing.T) (first, second string) {
	endpoint := startPlainEtcd(t, 32<<20)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = silent.Close() }()
	s := site{t: t, etcd: servertest.Connect(t, endpoint), api: pooltest.API(), flags: []string{"--etcd-servers=" + endpoint + ",http://" + silent.Addr().String()}}
	s.put("aside", "junk")
	s.run("quarantine", keyOf+"aside").exits(0)
	s.put("newer", strings.Replace(oldValue("newer", 1), `"size"`, `"priority":7,"size"`, 1))
	running := s.serve("--auto-migrate")
	running.create(v1alpha1, "old", minimalSpec[v1alpha1])
	running.scrape(`storage_migration_failures_total\{.*\} [1-9]`)
	s.put("broken", "junk")
	_, err = s.etcd.Put(t.Context(), layout.Prefix(layout.DefaultPrefix).Snapshots(), fmt.Sprint(time.Now().Add(-3*time.Hour).Unix(), " 3600"))
	check(t, err)
	servertest.Eventually(t, func() error {
		status, err := s.etcd.Status(t.Context(), endpoint)
		if check(t, err); status.DbSize > 26<<20 {
			return nil
		}
		_, err = s.etcd.Put(t.Context(), fmt.Sprint("/filling/", status.Header.Revision), strings.Repeat("x", 256<<10))
		return fmt.Errorf("etcd has %d bytes: %w", status.DbSize, err)
	})
	first = running.scrape(`storage_callers\{.*"v1alpha1"\} 1$`, `storage_unreadable_values\{.*\} 1$`)
	_, err = s.etcd.Delete(t.Context(), keyOf+"broken")
	check(t, err)
	return first, s.serve(storing(v1beta1)).scrape(`storage_version_info\{.*"v1beta1"`)
}

// "make alerts" also evaluates the rules, with promtool.
func TestTheAlertsNameRealMetrics(t *testing.T) {
	rules, err := os.ReadFile(alertRules)
	check(t, err)
	metrics := scrapeHealthy(t)
	names := regexp.MustCompile(`strata_\w+`).FindAllString(string(rules), -1)
	if len(names) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, name := range names {
		contains(t, metrics, "# TYPE "+name+" ")
	}
}

func TestScheduledSnapshots(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t), t.TempDir()
	s.plant(3)
	const oldest, draft, other = "2020-01-01T000000Z.db", "2020-01-02T000000Z.db.part123", "mine.db"
	for _, name := range []string{oldest, draft, other} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	log, stop := s.schedule(dir)
	await := func(text string, times int) {
		servertest.Eventually(t, func() error {
			if strings.Count(log.String(), text) < times {
				return fmt.Errorf("waiting for %q in:\n%s", text, log)
			}
			return nil
		})
	}
	await("Saved a snapshot", 3)

	// The store is lost, and its servers say so.
	_, err := identity.Update(t.Context(), s.live(), group, func(r *identity.Record) { r.Awaited = "another" })
	check(t, err)
	await("refuse this store", 1)
	s.clear()
	await("refuse this store", strings.Count(log.String(), "refuse this store")+2)
	stop()
	entries, err := os.ReadDir(dir)
	check(t, err)
	if len(entries) != 4 || strings.HasPrefix(entries[0].Name(), "2020") || entries[3].Name() != other {
		t.Errorf("want two new snapshots, the link and %s, got %v", other, entries)
	}
	s.recovers([4]int{3, 0, 0, 0}, "--from="+filepath.Join(dir, snapshot.Latest))

	for _, wrong := range [][]string{{dir, "--keep=2"}, {dir, "--every=1ms"}, {dir, "--every=1h", "--keep=0"}, {"-", "--every=1h"}} {
		s.run(append([]string{"snapshot"}, wrong...)...).exits(2, "a schedule needs")
	}
	local(t).run("snapshot", dir, "--every=1h").exits(2, "needs --etcd-servers")
}
