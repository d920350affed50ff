package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// sized holds the figures of one peer at one number of objects.
type sized struct {
	// answered is the time from a restart to an answered get and write, and full that until the watch cache answers.
	answered, full time.Duration
	// peakMiB is the most that the server held until then, and residentMiB what it holds after the requests.
	peakMiB, residentMiB float64
	requests             map[string]*figure
	list                 *figure
	// listMiB is how far above residentMiB the list of all objects took the server.
	listMiB float64
}

var sizedOperations = []operation{
	{name: "get", title: "get", run: (*trial).getAsAdmin},
	{name: "scale", title: "patch /scale", run: (*trial).scalePools},
	{name: "create", title: "create", run: (*trial).createMore},
}

// scaleRounds makes enough requests to span the garbage collections of a large heap.
const scaleRounds = 10

func compareSizes(ctx context.Context, s settings) error {
	for _, name := range s.directPeers() {
		var results [2]sized
		for i, objects := range []int{s.objects, s.large} {
			at := s
			at.objects = objects
			if err := withTrial(ctx, at, name, func(t *trial) error { return t.measureSize(ctx, &results[i]) }); err != nil {
				return fmt.Errorf("%s at %d objects: %w", name, objects, err)
			}
		}
		printSizes(s, name, results[0], results[1])
		if err := withTrial(ctx, s, name, func(t *trial) error { return t.pressOneObject(ctx) }); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (t *trial) measureSize(ctx context.Context, r *sized) error {
	defer func() { _ = os.RemoveAll(t.host.Dir) }()
	metadata, err := t.sampleMetadata(ctx)
	if err != nil {
		return err
	}
	if err := t.plant(ctx, metadata); err != nil {
		return err
	}
	if err := t.timeRestart(ctx, r); err != nil {
		return err
	}
	r.requests = map[string]*figure{}
	for _, op := range sizedOperations {
		once := op.run
		op.run = func(t *trial, ctx context.Context) (err error) {
			for round := 0; round < scaleRounds && err == nil; round++ {
				err = once(t, ctx)
			}
			return err
		}
		if r.requests[op.name], err = t.run(ctx, op); err != nil {
			return err
		}
	}
	pid := t.extension.PID()
	if r.residentMiB, err = statusMiB(pid, "VmRSS"); err != nil {
		return err
	}
	// This resets the peak that Linux keeps.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
		return err
	}
	if r.list, err = t.run(ctx, operation{name: "list", run: (*trial).streamList}); err != nil {
		return err
	}
	peak, err := statusMiB(pid, "VmHWM")
	r.listMiB = peak - r.residentMiB
	return errors.Join(err, t.saveProfile(ctx, "heap", "heap?gc=1"))
}

func (t *trial) timeRestart(ctx context.Context, r *sized) (err error) {
	if t.connections, err = newClients(t.admin, t.clients); err != nil {
		return err
	}
	began := time.Now()
	if err := t.start(ctx); err != nil {
		return err
	}
	for _, request := range []call{t.patchImage(t.objects - 1), {path: poolPath(t.objects - 1)}} {
		body, err := t.connections[0].send(ctx, request)
		if err := errors.Join(err, t.pools.checkObject(t.objects-1, body)); err != nil {
			return err
		}
	}
	r.answered = time.Since(began)
	if err := t.awaitCache(ctx); err != nil {
		return err
	}
	r.full = time.Since(began)
	r.peakMiB, err = statusMiB(t.extension.PID(), "VmHWM")
	return err
}

// createMore adds pools after those that the other operations use.
func (t *trial) createMore(ctx context.Context) error {
	first := len(t.pools)
	t.pools = append(t.pools, make(pools, t.requests)...)
	added := func(pool int) int { return first + (pool*t.requests+t.objects-1)/t.objects }
	return t.measure(ctx, load{
		clients: t.connections, count: t.requests,
		request: func(pool int) call {
			return call{method: http.MethodPost, path: collection, body: t.pools.manifest(added(pool))}
		},
		check: func(pool int, body []byte) error { return t.pools.checkObject(added(pool), body) },
	})
}

// streamList counts the items as they arrive. Decoding them would take more CPU than the server does.
func (t *trial) streamList(ctx context.Context) error {
	return t.once(func() error {
		response, err := t.connections[0].open(ctx, plainList)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		marker, count := []byte(`"podLabels":{"app":"pool-`), 0
		items := bufio.NewScanner(response.Body)
		items.Buffer(make([]byte, 1<<20), 1<<20)
		items.Split(func(data []byte, _ bool) (int, []byte, error) {
			if at := bytes.Index(data, marker); at >= 0 {
				return at + len(marker), marker, nil
			}
			return 0, nil, nil
		})
		for items.Scan() {
			count++
		}
		if items.Err() != nil || count != len(t.pools) {
			return errors.Join(fmt.Errorf("the list has %d of %d items", count, len(t.pools)), items.Err())
		}
		return nil
	})
}

func printSizes(s settings, name string, small, large sized) {
	printHeading(peerTitles[name]+", by number of objects (at most)", "Figure", fmt.Sprint(s.objects), fmt.Sprint(s.large), "Ratio")
	for _, op := range sizedOperations {
		before, after := small.requests[op.name].cpuEach(), large.requests[op.name].cpuEach()
		printRow(op.title+", CPU ms", number(before), number(after), atMost(after/before, 1.25))
	}
	row := func(title string, of func(sized) float64, limit float64) {
		printRow(title, number(of(small)), atMost(of(large), limit), "")
	}
	row("restart to an answered get and write, s", func(r sized) float64 { return r.answered.Seconds() }, 3)
	row("restart to a full watch cache, s", func(r sized) float64 { return r.full.Seconds() }, 0)
	row("peak MiB until then", func(r sized) float64 { return r.peakMiB }, 0)
	row("resident MiB after the requests", func(r sized) float64 { return r.residentMiB }, 0)
	printRow("the same, KiB for each object", "", atMost(large.residentMiB*1024/float64(s.large+scaleRounds*s.requests), 6), "")
	row("first list of all, s", func(r sized) float64 { return r.list.latencies[0].Seconds() }, 0)
	row("MiB that it added at its peak", func(r sized) float64 { return r.listMiB }, 0)
}
