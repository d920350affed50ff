package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/strata/strata/test/cluster"
)

const (
	statusJob  = "status"
	liveJob    = "migrate, a server live"
	retireJob  = "retire, a server live"
	recoverJob = "recover, no server"
	stoppedJob = "migrate, no server"
)

// job is one pass over all objects.
type job struct {
	objects int
	took    time.Duration
	// cpu is that of every process concerned, and peakMiB that of the command.
	cpu     time.Duration
	peakMiB float64
}

func (j job) perSecond() float64 { return float64(j.objects) / j.took.Seconds() }
func (j job) cpuEach() float64   { return milliseconds(j.cpu) / float64(j.objects) }

// compareStorage measures the storage commands at two sizes, or at one if they are equal.
func compareStorage(ctx context.Context, s settings) error {
	rewrite, err := measureRewrite(ctx, s)
	failures := note(ctx, nil, err)
	for _, peer := range s.peers {
		small, large := map[string]job{}, map[string]job{}
		if s.large > s.objects {
			failures = note(ctx, failures, runCommands(ctx, s, peer, small))
		}
		failures = note(ctx, failures, runCommands(ctx, s.withObjects(s.large), peer, large))
		printJobs(peer, s.large, large, small, rewrite)
	}
	return failures
}

// measureRewrite gives the CRD only as many objects as there are requests, which spares it a large heap.
func measureRewrite(ctx context.Context, s settings) (rewrite job, err error) {
	err = withTrial(ctx, s.withObjects(s.requests), crdPeer, func(t *trial) (err error) {
		rewrite, err = t.rewriteCRD(ctx)
		return err
	})
	return rewrite, err
}

// printJobs compares the jobs with those on fewer objects, and with rewriting a CRD's. Either may be missing.
func printJobs(peer peerType, objects int, jobs, smaller map[string]job, rewrite job) {
	printHeading(fmt.Sprintf("%s: the storage commands on %d objects (target)", peer.title, objects),
		"Job", "Seconds", "Objects a second", "CPU ms each", "Peak MiB", "Time for each ÷ that with fewer objects")
	for _, name := range []string{statusJob, liveJob, retireJob, recoverJob, stoppedJob} {
		if j, ran := jobs[name]; ran {
			growth := ""
			if small, ran := smaller[name]; ran {
				growth = atMost(small.perSecond()/j.perSecond(), maxJobGrowth)
			}
			printRow(name, number(j.took.Seconds()), number(j.perSecond()), number(j.cpuEach()), atMost(j.peakMiB, maxCommandMiB), growth)
		}
	}
	migrate, retire := jobs[liveJob], jobs[retireJob]
	if migrate.objects > 0 && rewrite.objects > 0 {
		printRow(fmt.Sprintf("rewriting %d objects of a CRD", rewrite.objects), number(rewrite.took.Seconds()), number(rewrite.perSecond()), number(rewrite.cpuEach()), "", "")
		printRow("migrate's advantage over that", "", atLeast(migrate.perSecond()/rewrite.perSecond(), minMigrateSpeed), atLeast(rewrite.cpuEach()/migrate.cpuEach(), minMigrateSpeed), "", "")
	}
	if retire.objects > 0 {
		printRow("retire ÷ migrate", atMost(retire.took.Seconds()/migrate.took.Seconds(), maxRetireCost), "", atMost(retire.cpuEach()/migrate.cpuEach(), maxRetireCost), "", "")
	}
}

// startUnmigrated runs the server on pools that are stored, and managed, at v1beta1.
func (t *trial) startUnmigrated(ctx context.Context) error {
	if err := t.plant(ctx, true); err != nil {
		return err
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	return t.awaitWatch(ctx)
}

// rewriteCRD lists in pages and writes each object back, as a storage version migrator does.
func (t *trial) rewriteCRD(ctx context.Context) (job, error) {
	if err := t.startUnmigrated(ctx); err != nil {
		return job{}, err
	}
	t.subject.version = "v1"
	j, err := t.timeJob(func(*job) error {
		pages, err := t.fetch(ctx, listing{paged: true})
		if err != nil {
			return err
		}
		var items []json.RawMessage
		for _, page := range pages {
			var list struct{ Items []json.RawMessage }
			if err := json.Unmarshal(page, &list); err != nil {
				return err
			}
			items = append(items, list.Items...)
		}
		_, err = spread(ctx, t.connections, numbers(0, len(items)), func(i int) call {
			return call{method: http.MethodPut, path: t.subject.path(i), body: items[i]}
		})
		return err
	})
	if err == nil {
		_, err = t.countAt(ctx, "v1")
	}
	if err != nil {
		return job{}, err
	}
	return j, nil
}

// runCommands adds each job that succeeds to jobs.
func runCommands(ctx context.Context, s settings, peer peerType, jobs map[string]job) error {
	return withTrial(ctx, s, peer, func(t *trial) error {
		snapshot := filepath.Join(t.host.Dir, "snapshot.db")
		record := func(name string, j job, err error) error {
			if _, measured := jobs[name]; err == nil && !measured {
				jobs[name] = j
			}
			return err
		}
		run := func(name string, args ...string) func() error {
			return func() error {
				j, _, err := t.command(ctx, args...)
				return record(name, j, err)
			}
		}
		expect := func(version string) func() error {
			return func() error {
				j, err := t.countAt(ctx, version)
				return record(statusJob, j, err)
			}
		}
		steps := []func() error{func() error { return t.startUnmigrated(ctx) }, expect("v1beta1"), run(liveJob, "migrate"), expect("v1")}
		if s.wants(retireOperation) {
			steps = append(steps, run(retireJob, "retire", "workerpools", "v1beta1", "--quiet-for=0"))
		}
		if s.wants(offlineOperation) {
			deleteAll := func() error {
				_, err := t.host.Etcd.Etcdctl(ctx, "del", "--prefix", t.keyPrefix)
				return err
			}
			steps = append(steps, t.stop, run("snapshot", "snapshot", snapshot), deleteAll,
				run(recoverJob, "recover", "--from="+snapshot), run(stoppedJob, "migrate", "--to=v1beta1"), expect("v1beta1"))
		}
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
}

// countAt runs status, and checks that every object is stored at a version.
func (t *trial) countAt(ctx context.Context, version string) (job, error) {
	j, stdout, err := t.command(ctx, "status", "--output=json")
	if err != nil {
		return j, err
	}
	var report struct {
		Servers   []json.RawMessage
		Resources []struct{ StoredVersions map[string]int }
	}
	if err := json.Unmarshal(stdout, &report); err != nil {
		return j, err
	}
	if live := len(report.Servers) > 0; live != (t.server == strataServer && t.extension.Running()) {
		return j, fmt.Errorf("status shows the live servers %s", report.Servers)
	}
	if stored := report.Resources[0].StoredVersions; stored[version] != t.objects {
		return j, fmt.Errorf("etcd holds %v, not %d objects at %s", stored, t.objects, version)
	}
	return j, nil
}

func (t *trial) command(ctx context.Context, args ...string) (job, []byte, error) {
	var stdout, stderr bytes.Buffer
	prefix, _, _ := strings.Cut(t.keyPrefix, "/"+t.subject.crd.Spec.Group)
	cmd := exec.CommandContext(ctx, t.strataBinary(t.settings), append([]string{"storage", "--etcd-servers=" + t.host.Etcd.URL, "--etcd-prefix=" + prefix}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	j, err := t.timeJob(func(j *job) error {
		process, err := cluster.StartCommand(filepath.Join(t.host.Dir, "storage.log"), cmd)
		if err != nil {
			return err
		}
		// This leaves out mapped files, such as a snapshot, whose pages Linux can drop.
		for poll := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-poll:
				if now, err := statusMiB(process.PID(), "RssAnon"); err == nil {
					j.peakMiB = max(j.peakMiB, now)
				}
			case <-process.Exited():
				j.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				log.Printf("%-15s %s used %.2f s of CPU itself, and %.0f MiB at its peak", t.name, args[0], j.cpu.Seconds(), j.peakMiB)
				return process.Wait()
			}
		}
	})
	if err != nil {
		return j, nil, fmt.Errorf("storage %s: %w\n%s", args[0], err, &stderr)
	}
	return j, stdout.Bytes(), nil
}

func (t *trial) timeJob(work func(*job) error) (job, error) {
	j := job{objects: t.objects}
	t.figure = &figure{}
	if err := t.once(func() error { return work(&j) }); err != nil {
		return j, err
	}
	j.took, j.cpu = t.figure.latencies[0], j.cpu+t.figure.cpu.total()
	log.Printf("%-15s took %.2f s; CPU s of etcd %.2f, kube-apiserver %.2f, webhook or Strata %.2f",
		t.name, j.took.Seconds(), t.figure.cpu[etcdRole].Seconds(), t.figure.cpu[hostRole].Seconds(), t.figure.cpu[extensionRole].Seconds())
	return j, nil
}
