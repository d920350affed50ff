package main

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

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

func numbers(first, count int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = first + i
	}
	return all
}

// someObjects returns evenly spaced ones. Each call starts one further, so that an operation does not profit from the last.
func (t *trial) someObjects(count int) []int {
	t.loads++
	some := make([]int, count)
	for n := range some {
		some[n] = (n*t.objects/count + t.loads) % t.objects
	}
	return some
}

// answer is that to a request about one object.
type answer struct {
	object  int
	body    []byte
	latency time.Duration
}

// spread sends one request for each object, from all clients at once. Each client sends at least one.
func spread(ctx context.Context, clients []client, objects []int, request func(object int) call) ([]answer, error) {
	answers := make([]answer, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	next.Store(int64(len(clients)))
	for first, c := range clients {
		group.Go(func() error {
			for n := first; n < len(objects); n = int(next.Add(1)) - 1 {
				call, start := request(objects[n]), time.Now()
				body, err := c.send(ctx, call)
				if err != nil {
					return err
				}
				answers[n] = answer{objects[n], body, time.Since(start)}
			}
			return nil
		})
	}
	return answers, group.Wait()
}

// load is an operation on single objects.
type load struct {
	clients []client
	// objects has one for each client to warm up with, and then those that are measured.
	objects []int
	request func(object int) call
	// finish, if set, waits for the rest of the operation after the last answer.
	finish func() error
	// check runs after the measurement, so that it takes no CPU from the servers.
	check func(object int, body []byte) error
}

func (t *trial) measure(ctx context.Context, l load) error {
	// This keeps handshakes, and what a server puts off until a first request, out of the figure.
	if _, err := spread(ctx, l.clients, l.objects[:len(l.clients)], l.request); err != nil {
		return err
	}
	var answers []answer
	if err := t.charge(func() (err error) {
		if answers, err = spread(ctx, l.clients, l.objects[len(l.clients):], l.request); err != nil || l.finish == nil {
			return err
		}
		return l.finish()
	}); err != nil {
		return err
	}
	for _, a := range answers {
		if err := l.check(a.object, a.body); err != nil {
			return err
		}
		t.figure.latencies = append(t.figure.latencies, a.latency)
	}
	return nil
}
