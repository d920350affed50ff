package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/strata/strata/test/cluster"
)

// report holds the figures of one peer.
type report struct {
	figures map[string]*figure
	// hostGrowth is what the run added to kube-apiserver, and extension the whole
	// of the webhook or Strata, in resident MiB.
	hostGrowth, extension float64
	// busy is the share of the machine that other programs used before the run.
	busy float64
}

// figure sums up the repeats of one operation.
type figure struct {
	cpu       cpuTimes
	latencies []time.Duration
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// each returns a time in milliseconds for each operation.
func (f *figure) each(d time.Duration) float64 { return milliseconds(d) / float64(len(f.latencies)) }

func (f *figure) cpuEach() float64 { return f.each(f.cpu.total()) }

func (f *figure) percentile(percent int) float64 {
	return milliseconds(slices.Sorted(slices.Values(f.latencies))[(len(f.latencies)*percent+99)/100-1])
}

// trial is the run of the operations against one peer.
type trial struct {
	settings
	*peer
	pools       pools
	connections []client
	// listBuffer spares the latency of a list the growing of a buffer.
	listBuffer []byte
	// figure is that of the current operation.
	figure *figure
}

func measurePeer(ctx context.Context, s settings, name string) (*report, error) {
	busy, err := busyShare()
	if err != nil {
		return nil, err
	}
	p, err := startPeer(ctx, s, name)
	if err != nil {
		return nil, err
	}
	defer p.host.Stop()
	bare, err := residentMiB(p.host.APIServer)
	if err != nil {
		return nil, err
	}
	if err := p.install(ctx, s); err != nil {
		return nil, err
	}
	t := &trial{settings: s, peer: p, pools: make(pools, s.objects)}
	if t.connections, err = newClients(p.admin, s.clients); err != nil {
		return nil, err
	}
	if err := t.awaitCache(ctx); err != nil {
		return nil, err
	}
	r := &report{figures: map[string]*figure{}, busy: busy}
	for i, op := range s.subject() {
		if op.name == "start" {
			if r.extension, err = residentMiB(p.extension); err != nil {
				return nil, err
			}
			if r.hostGrowth, err = residentMiB(p.host.APIServer); err != nil {
				return nil, err
			}
			r.hostGrowth -= bare
			if err := t.saveProfile(ctx, "heap", "heap?gc=1"); err != nil {
				return nil, err
			}
		}
		if i > 0 && !slices.Contains(s.operations, op.name) || op.needsProtobuf && (isCRD(name) || strings.HasPrefix(name, fromFiles)) {
			continue
		}
		if r.figures[op.name], err = t.run(ctx, op); err != nil {
			return nil, fmt.Errorf("%s: %w", op.name, err)
		}
	}
	return r, nil
}

func (t *trial) run(ctx context.Context, op operation) (*figure, error) {
	f := &figure{}
	t.figure = f
	var profile errgroup.Group
	if op.name != "start" && op.name != "cold" {
		profile.Go(func() error { return t.saveProfile(ctx, op.name, "profile?seconds=8") })
	}
	if err := op.run(t, ctx); err != nil {
		return nil, err
	}
	log.Printf("%-12s %-10s %8.2f CPU ms = etcd %.2f + kube-apiserver %.2f + webhook or Strata %.2f",
		t.name, op.name, f.cpuEach(), f.each(f.cpu[0]), f.each(f.cpu[1]), f.each(f.cpu[2]))
	return f, profile.Wait()
}

func (t *trial) saveProfile(ctx context.Context, name, source string) error {
	if t.profiles == "" || !isDirect(t.name) {
		return nil
	}
	profile, err := t.connections[0].send(ctx, call{path: "/debug/pprof/" + source})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(t.profiles, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(t.profiles, t.name+"-"+name+".pprof"), profile, 0o644)
}

// awaitCache waits until the watch cache answers, with a list that selects nothing.
func (t *trial) awaitCache(ctx context.Context) error {
	path := collection
	if t.sample != nil {
		path = t.sample.collection
	}
	return cluster.Poll(ctx, 50*time.Millisecond, cluster.WaitTimeout+time.Duration(t.objects)*time.Millisecond/2, func(ctx context.Context) error {
		_, err := t.connections[0].send(ctx, call{path: path + "?resourceVersion=0&labelSelector=absent"})
		return err
	})
}

// charge adds the servers' CPU time during work to the current figure.
func (t *trial) charge(work func() error) error {
	t.settle()
	before := t.readCPU()
	if err := work(); err != nil {
		return err
	}
	t.settle()
	for i, used := range t.cpuSince(before) {
		t.figure.cpu[i] += used
	}
	return nil
}

// once measures work as one operation.
func (t *trial) once(work func() error) error {
	return t.charge(func() error {
		start := time.Now()
		err := work()
		t.figure.latencies = append(t.figure.latencies, time.Since(start))
		return err
	})
}

// answer is that to a request about one pool.
type answer struct {
	pool    int
	body    []byte
	latency time.Duration
}

// spread sends one request for each of count pools, evenly spaced, from all clients at once.
func (t *trial) spread(ctx context.Context, clients []client, count int, request func(pool int) call) ([]answer, error) {
	answers := make([]answer, count)
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for _, c := range clients {
		group.Go(func() error {
			for n := int(taken.Add(1)); n <= count; n = int(taken.Add(1)) {
				pool := (n - 1) * t.objects / count
				call, start := request(pool), time.Now()
				body, err := c.send(ctx, call)
				if err != nil {
					return err
				}
				answers[n-1] = answer{pool, body, time.Since(start)}
			}
			return nil
		})
	}
	return answers, group.Wait()
}

// load is an operation on single objects.
type load struct {
	clients []client
	count   int
	request func(pool int) call
	// finish, if set, waits for the rest of the operation after the last answer.
	finish func() error
	// check runs after the measurement, so that it takes no CPU from the servers.
	check func(pool int, body []byte) error
}

func (t *trial) measure(ctx context.Context, l load) error {
	var answers []answer
	if err := t.charge(func() (err error) {
		if answers, err = t.spread(ctx, l.clients, l.count, l.request); err != nil || l.finish == nil {
			return err
		}
		return l.finish()
	}); err != nil {
		return err
	}
	for _, a := range answers {
		if err := l.check(a.pool, a.body); err != nil {
			return err
		}
		t.figure.latencies = append(t.figure.latencies, a.latency)
	}
	return nil
}
