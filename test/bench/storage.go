package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"os/exec"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/strata/strata/internal/storage/status"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

// The targets of the storage commands.
const (
	maxCommandMiB   = 256
	maxTenfoldTime  = 12
	minMigrateSpeed = 15
)

const (
	statusJob  = "status"
	liveJob    = "migrate, a server live"
	stoppedJob = "migrate, no server"
)

// job is one pass over all objects, stored at v1beta1 and wanted at v1.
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
	small, large := map[string]job{}, map[string]job{}
	for _, jobs := range []map[string]job{small, large} {
		for _, live := range []bool{true, false} {
			if err := withTrial(ctx, s, direct, func(t *trial) error { return t.runCommands(ctx, metadata, live, jobs) }); err != nil {
				return err
			}
		}
		s.objects *= 10
	}

	printHeading(fmt.Sprintf("Storage commands. Other programs used %.0f%% of the machine before the run.", 100*busy),
		"Job", "Objects", "Seconds", "Objects/s", "CPU ms each", "Peak MiB", "Time ÷ that at a tenth", "Speed ÷ CRD's", "CRD's CPU ÷ CPU")
	row := func(name string, j job, more ...string) {
		printRow(append([]string{name, fmt.Sprint(j.objects), number(j.took.Seconds()), number(j.perSecond()), number(j.cpuEach())}, more...)...)
	}
	row("CRD rewrite", rewrite, "", "", "", "")
	for _, name := range []string{statusJob, liveJob, stoppedJob} {
		j := large[name]
		growth, speed, cpu := j.took.Seconds()/small[name].took.Seconds(), "", ""
		if ratio := j.perSecond() / rewrite.perSecond(); name != statusJob {
			speed, cpu = verdict(ratio, minMigrateSpeed, ratio >= minMigrateSpeed), number(rewrite.cpuEach()/j.cpuEach())
		}
		row(name, small[name], number(small[name].peakMiB), "", "", "")
		row(name, j, verdict(j.peakMiB, maxCommandMiB, j.peakMiB < maxCommandMiB), verdict(growth, maxTenfoldTime, growth <= maxTenfoldTime), speed, cpu)
	}
	return nil
}

func withTrial(ctx context.Context, s settings, name string, use func(*trial) error) error {
	p, err := startPeer(ctx, s, name)
	if err != nil {
		return err
	}
	defer p.host.Stop()
	if err := p.install(ctx, s); err != nil {
		return err
	}
	t := &trial{settings: s, peer: p, pools: make(pools, s.objects)}
	if t.connections, err = newClients(p.admin, s.clients); err != nil {
		return err
	}
	return use(t)
}

// sampleMetadata returns what a server adds to a new pool, field managers above all.
func (t *trial) sampleMetadata(ctx context.Context) (metav1.ObjectMeta, error) {
	if err := t.awaitCache(ctx); err != nil {
		return metav1.ObjectMeta{}, err
	}
	var pool v1beta1.WorkerPool
	body, err := t.connections[0].send(ctx, call{method: http.MethodPost, path: collection + "?dryRun=All", body: t.pools.manifest(0)})
	if err == nil {
		err = json.Unmarshal(body, &pool)
	}
	return pool.ObjectMeta, err
}

func (t *trial) etcdPrefix() string {
	if t.name == crd {
		return "/registry"
	}
	return "/strata"
}

// plant writes the pools straight to etcd while the server is stopped, as
// creating them would take far longer than all that is measured.
func (t *trial) plant(ctx context.Context, metadata metav1.ObjectMeta) error {
	t.stop()
	etcd, err := clientv3.NewFromURL(t.host.Etcd.URL)
	if err != nil {
		return err
	}
	defer func() { _ = etcd.Close() }()
	var puts []clientv3.Op
	size := 0
	for i := range t.objects {
		pool := t.pools.object(i)
		metadata.Name, metadata.Labels, metadata.UID = pool.Name, pool.Labels, uuid.NewUUID()
		pool.ObjectMeta = metadata
		value, err := json.Marshal(pool)
		if err != nil {
			return err
		}
		size += len(value)
		puts = append(puts, clientv3.OpPut(t.etcdPrefix()+"/workloads.strata.dev/workerpools/default/"+pool.Name, string(value)))
		if len(puts) == 100 || i == t.objects-1 {
			if _, err := etcd.Txn(ctx).Then(puts...).Commit(); err != nil {
				return err
			}
			puts = nil
		}
	}
	log.Printf("%-6s planted %d objects of %d bytes", t.name, t.objects, size/t.objects)
	return nil
}

func (t *trial) startFull(ctx context.Context) error {
	if err := t.start(ctx); err != nil {
		return err
	}
	var err error
	if t.connections, err = newClients(t.admin, t.clients); err != nil {
		return err
	}
	return t.awaitCache(ctx)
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

func (t *trial) runCommands(ctx context.Context, metadata metav1.ObjectMeta, live bool, jobs map[string]job) (err error) {
	name := stoppedJob
	if live {
		name = liveJob
	} else if err := t.extension.Stop(); err != nil { // Unlike a kill, this leaves no live-server record.
		return err
	}
	if err := t.plant(ctx, metadata); err != nil {
		return err
	}
	if live {
		if err := t.startFull(ctx); err != nil {
			return err
		}
		if jobs[statusJob], err = t.countAt(ctx, "v1beta1"); err != nil {
			return err
		}
	}
	if jobs[name], _, err = t.command(ctx, "migrate", "--to=v1"); err == nil {
		_, err = t.countAt(ctx, "v1")
	}
	return err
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
		// The peak that wait4 reports would include this process's own.
		for poll := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-poll:
				if peak, err := statusMiB(cmd.Process.Pid, "VmHWM"); err == nil {
					j.peakMiB = peak
				}
			case err := <-ended:
				j.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				log.Printf("%-6s %s used %.2f s of CPU itself", t.name, args[0], j.cpu.Seconds())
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
