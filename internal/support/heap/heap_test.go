package heap

import (
	"context"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestThePaceFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Pace()
	for _, c := range []struct{ liveMiB, percent uint64 }{{126, 101}, {2000, leastPercent}, {1, mostPercent}} {
		// Pages that are never touched take no memory.
		live := make([]byte, c.liveMiB<<20)
		pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		if err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			runtime.GC()
			metrics.Read(pace)
			return pace[0].Value.Uint64() == c.percent, nil
		}); err != nil {
			t.Errorf("with %d MiB live, the pace is %d%%, want %d%%", c.liveMiB, pace[0].Value.Uint64(), c.percent)
		}
		runtime.KeepAlive(live)
	}
}
