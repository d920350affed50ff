// Package heap keeps a large heap from doubling between garbage collections.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A heap may grow by its live size up to fullHeadroom, and always by leastPercent of it.
const (
	fullHeadroom = 256 << 20
	leastPercent = 25
)

// LimitHeadroom sets the collector's pace after each collection, for the whole
// process, unless GOGC sets it.
func LimitHeadroom() {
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
	return int(max(leastPercent, 100*fullHeadroom/max(live, fullHeadroom)))
}
