package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

const (
	contenders   = 200
	largePatches = 500
	newImage     = `{"spec":{"container":{"image":"worker:%d"}}}`
)

// pressOneObject measures many writers of one object, and many writes of a large one.
func (t *trial) pressOneObject(ctx context.Context) error {
	if _, err := t.createShapes(ctx); err != nil {
		return err
	}
	alone, err := t.writeRate(ctx, 1, t.requests, newImage)
	if err != nil {
		return err
	}
	together, err := t.writeRate(ctx, contenders, t.requests, newImage)
	if err != nil {
		return err
	}
	// The large part changes each time, so that the object's states cannot share it.
	largeCommand := `{"spec":{"container":{"command":["%d` + strings.Repeat("x", 900<<10) + `"]}}}`
	var resident [2]float64
	for i := range resident {
		if _, err := t.writeRate(ctx, 1, largePatches, largeCommand); err != nil {
			return err
		}
		if resident[i], err = statusMiB(t.extension.PID(), "VmHWM"); err != nil {
			return err
		}
	}
	printHeading(t.title+", one object (target)", "Figure", "First", "Then", "Ratio")
	printRow(fmt.Sprintf("writes a second by 1 writer, then by %d", contenders), number(alone), number(together), atLeast(together/alone, 0.5))
	printRow(fmt.Sprintf("peak MiB after %d patches of 900 KiB, then after %d", largePatches, 2*largePatches),
		number(resident[0]), number(resident[1]), atMost(resident[1]/resident[0], 1.25))
	return nil
}

// writeRate patches the first pool with a new number each time, and checks by its generation that every write was made.
func (t *trial) writeRate(ctx context.Context, writers, writes int, patch string) (float64, error) {
	generation := func() (int64, error) {
		body, err := t.send(ctx, call{path: t.subject.path(0)})
		if err != nil {
			return 0, err
		}
		pool, err := decode[*v1beta1.WorkerPool](body)
		if err != nil {
			return 0, err
		}
		return pool.Generation, nil
	}
	before, err := generation()
	if err != nil {
		return 0, err
	}
	clients, err := newClients(t.admin, writers)
	if err != nil {
		return 0, err
	}
	var serial atomic.Int64
	began := time.Now()
	if _, err := spread(ctx, clients, make([]int, writes), func(int) call {
		return mergePatch(t.subject.path(0), fmt.Sprintf(patch, before+serial.Add(1)))
	}); err != nil {
		return 0, err
	}
	rate := float64(writes) / time.Since(began).Seconds()
	after, err := generation()
	if err == nil && after-before != int64(writes) {
		err = fmt.Errorf("%d writes raised the generation by %d", writes, after-before)
	}
	return rate, err
}
