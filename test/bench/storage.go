package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/ops/status"
)

// The targets of the storage commands.
const (
	maxCommandMiB  = 256
	maxTenfoldTime = 12
)

var minMigrateSpeed = targets(15, 0, 25, 0)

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

// compareStorage measures the storage commands at two sizes. The CRD gets only
// as many objects as there are requests, which spares it a large heap.
func compareStorage(ctx context.Context, s settings) error {
	busy, err := busyShare()
	if err != nil {
		return err
	}
	var metadata metav1.ObjectMeta
	var rewrite job
	few := s
	few.objects = s.requests
	if err := withTrial(ctx, few, crd, func(t *trial) (err error) {
		if metadata, err = t.sampleMetadata(ctx); err == nil {
			rewrite, err = t.rewriteCRD(ctx, metadata)
		}
		return err
	}); err != nil {
		return fmt.Errorf("%s: %w", crd, err)
	}
	var rows [][]string
	row := func(name string, j job, more ...string) {
		rows = append(rows, append([]string{name, fmt.Sprint(j.objects), number(j.took.Seconds()), number(j.perSecond()), number(j.cpuEach())}, more...))
	}
	row("CRD rewrite", rewrite, "", "", "")
	for _, peer := range s.directPeers() {
		small, large, sized := map[string]job{}, map[string]job{}, s
		for _, jobs := range []map[string]job{small, large} {
			if err := withTrial(ctx, sized, peer, func(t *trial) error { return t.runCommands(ctx, metadata, jobs) }); err != nil {
				return fmt.Errorf("%s: %w", peer, err)
			}
			sized.objects *= 10
		}
		for _, name := range []string{statusJob, liveJob, retireJob, recoverJob, stoppedJob} {
			j, speed := large[name], ""
			if name == liveJob {
				speed = atLeast(j.perSecond()/rewrite.perSecond(), minMigrateSpeed[peer])
			}
			row(peerTitles[peer]+": "+name, j, atMost(j.peakMiB, maxCommandMiB), atMost(j.took.Seconds()/small[name].took.Seconds(), maxTenfoldTime), speed)
		}
	}
	printHeading(fmt.Sprintf("Storage commands. Other programs used %.0f%% of the machine before the run.", 100*busy),
		"Job", "Objects", "Seconds", "Objects/s", "CPU ms each", "Peak MiB", "Time ÷ that at a tenth", "Speed ÷ CRD's")
	for _, cells := range rows {
		printRow(cells...)
	}
	return nil
}

// rewriteCRD lists in pages and writes each object back, as a storage version migrator does.
func (t *trial) rewriteCRD(ctx context.Context, metadata metav1.ObjectMeta) (job, error) {
	if err := t.plant(ctx, metadata); err != nil {
		return job{}, err
	}
	if err := t.startFull(ctx); err != nil {
		return job{}, err
	}
	const atV1 = "/apis/workloads.strata.dev/v1/namespaces/default/workerpools"
	j, err := t.timeJob(func(*job) error {
		var items []json.RawMessage
		for token := ""; len(items) < t.objects; {
			var page struct {
				Metadata metav1.ListMeta
				Items    []json.RawMessage
			}
			body, err := t.connections[0].send(ctx, call{path: atV1 + "?limit=500&continue=" + url.QueryEscape(token)})
			if err != nil {
				return err
			}
			if err := json.Unmarshal(body, &page); err != nil {
				return err
			}
			items, token = append(items, page.Items...), page.Metadata.Continue
		}
		_, err := t.spread(ctx, t.connections, t.objects, func(pool int) call {
			return call{method: http.MethodPut, path: atV1 + "/" + poolName(pool), body: items[pool]}
		})
		return err
	})
	if err == nil {
		_, err = t.countAt(ctx, "v1")
	}
	return j, err
}

// runCommands starts from pools that are stored, and managed, at v1beta1.
func (t *trial) runCommands(ctx context.Context, metadata metav1.ObjectMeta, jobs map[string]job) (err error) {
	snapshot := filepath.Join(t.host.Dir, "snapshot.db")
	defer func() { _ = os.RemoveAll(t.host.Dir) }()
	run := func(name string, args ...string) func() error {
		return func() (err error) {
			jobs[name], _, err = t.command(ctx, args...)
			return err
		}
	}
	expect := func(version string) func() error {
		return func() error {
			j, err := t.countAt(ctx, version)
			if _, measured := jobs[statusJob]; !measured {
				jobs[statusJob] = j
			}
			return err
		}
	}
	for _, step := range []func() error{
		func() error { return t.plant(ctx, metadata) },
		func() error { return t.startFull(ctx) },
		expect("v1beta1"),
		run(liveJob, "migrate"),
		expect("v1"),
		run(retireJob, "retire", "workerpools", "v1beta1", "--quiet-for=0"),
		func() error { return t.extension.Stop() },
		run("snapshot", "snapshot", snapshot),
		func() error {
			_, err := t.host.Etcd.Etcdctl(ctx, "del", "--prefix", t.etcdPrefix()+poolKeys)
			return err
		},
		run(recoverJob, "recover", "--from="+snapshot),
		run(stoppedJob, "migrate", "--to=v1beta1"),
		expect("v1beta1"),
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// countAt runs status, and checks that every object is stored at a version.
func (t *trial) countAt(ctx context.Context, version string) (job, error) {
	j, stdout, err := t.command(ctx, "status", "--output=json")
	if err != nil {
		return j, err
	}
	var report status.Report
	if err := json.Unmarshal(stdout, &report); err != nil {
		return j, err
	}
	if live := len(report.Servers) > 0; live != t.strataRuns() {
		return j, fmt.Errorf("status shows the live servers %v", report.Servers)
	}
	if stored := report.Resources[0].StoredVersions; stored[version] != t.objects {
		return j, fmt.Errorf("etcd holds %v, not %d objects at %s", stored, t.objects, version)
	}
	return j, nil
}

func (t *trial) strataRuns() bool {
	select {
	case <-t.extension.Exited():
		return false
	default:
		return t.name != crd
	}
}

func (t *trial) command(ctx context.Context, args ...string) (job, []byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, t.binary, append([]string{"storage", "--etcd-servers=" + t.host.Etcd.URL, "--etcd-prefix=" + t.etcdPrefix()}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	j, err := t.timeJob(func(j *job) error {
		if err := cmd.Start(); err != nil {
			return err
		}
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		// This leaves out mapped files, such as a snapshot, whose pages Linux can drop.
		for poll := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-poll:
				if now, err := statusMiB(cmd.Process.Pid, "RssAnon"); err == nil {
					j.peakMiB = max(j.peakMiB, now)
				}
			case err := <-ended:
				j.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				log.Printf("%-6s %s used %.2f s of CPU itself, and %.0f MiB at its peak", t.name, args[0], j.cpu.Seconds(), j.peakMiB)
				return err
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
	log.Printf("%-6s took %.2f s; CPU s of etcd %.2f, kube-apiserver %.2f, webhook or Strata %.2f",
		t.name, j.took.Seconds(), t.figure.cpu[0].Seconds(), t.figure.cpu[1].Seconds(), t.figure.cpu[2].Seconds())
	return j, nil
}
