package store

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

// Two hundred writes each wait half a minute, and no probe is answered.
func TestABusyEtcdIsNotCalledUnavailable(t *testing.T) {
	for name, c := range map[string]struct {
		connected, othersSucceed bool
		want                     string
	}{
		"other writes succeed": {true, true, ""},
		"nothing is answered":  {true, false, "etcd is connected, but the call did not finish in time"},
		"no connection":        {false, false, "etcd is unavailable"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var probes atomic.Int32
				store := outageStore{etcd: &Etcd{
					connected: func() bool { return c.connected },
					probe: func(ctx context.Context) error {
						probes.Add(1)
						<-ctx.Done()
						return ctx.Err()
					},
				}}
				var writers sync.WaitGroup
				for range 200 {
					writers.Go(func() {
						err := store.write(t.Context(), func(ctx context.Context) error {
							select {
							case <-ctx.Done():
							case <-time.After(30 * time.Second):
							}
							return ctx.Err()
						})
						if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
							t.Errorf("got %v, want %q", err, c.want)
						}
					})
				}
				for range 40 {
					time.Sleep(time.Second)
					if c.othersSucceed {
						_ = store.write(t.Context(), func(context.Context) error { return nil })
					}
				}
				writers.Wait()
				if probes.Load() > 4 {
					t.Errorf("etcd was probed %d times", probes.Load())
				}
			})
		})
	}
}

func TestATimeoutOfEtcdIsNotCalledAnOutage(t *testing.T) {
	store := outageStore{etcd: &Etcd{connected: func() bool { return true }}}
	err := store.call(t.Context(), func(context.Context) error { return rpctypes.ErrTimeout })
	if err == nil || errors.Is(err, rpctypes.ErrTimeout) || strings.Contains(err.Error(), "unavailable") || !strings.Contains(err.Error(), "overloaded") {
		t.Errorf("got %v", err)
	}
}
