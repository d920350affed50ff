// Package heap paces the garbage collector: a small heap may triple between
// collections, which saves CPU, and a large one grows by three quarters.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A heap may grow by headroom bytes, within these shares of its live size.
const (
	headroom     = 128 << 20
	leastPercent = 75
	mostPercent  = 200
)

// Pace sets the collector's pace after each collection, for the whole
// process, unless GOGC sets it.
func Pace() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
}

func pace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64()))
	// This object is garbage at once, so the next collection comes back here.
	runtime.AddCleanup(new([64]byte), pace, struct{}{})
}

func percent(live uint64) int {
	return int(min(max(leastPercent, 100*headroom/max(live, 1)), mostPercent))
}
