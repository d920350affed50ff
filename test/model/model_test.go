package model_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/strata/strata/test/model"
)

const shortRun, kindsOfOperations = 150, 13

var (
	apis       = flag.Uint64("apis", shortRun, "how many APIs to run in this process")
	serverAPIs = flag.Uint64("server-apis", 3, "how many APIs to run on a real server")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first API; each further one has the next")
	shrink     = flag.Int("shrink", 1, "how many failures of each kind to shrink and print")
	only       = flag.String("only", "", "shrink and print only the kinds of failure that contain this text")
)

func TestDrawnAPIs(t *testing.T) {
	t.Parallel()
	counts, failed := model.Counts{}, map[string][]uint64{}
	for seed := *firstSeed; seed < *firstSeed+*apis; seed++ {
		drawn, newDriver := model.Draw(seed), inProcessDrivers()
		failure := model.Run(drawn, newDriver(), counts)
		if failure == nil {
			continue
		}
		kind := failure.Kind()
		if failed[kind] = append(failed[kind], seed); len(failed[kind]) <= *shrink && strings.Contains(kind, *only) {
			t.Errorf("make model SEED=%d APIS=1\n%v", seed, model.Shrink(drawn, failure, newDriver))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(failed)) {
		seeds := failed[kind]
		t.Errorf("%d of %d APIs failed with %q, first the seeds %v", len(seeds), *apis, kind, seeds[:min(len(seeds), 12)])
	}
	logCounts(t, counts)
	// An operation that does not apply is skipped, so a fault in the draw could leave a kind of them untested.
	if *apis >= shortRun && len(counts) < kindsOfOperations {
		t.Errorf("only %d of %d kinds of operation were carried out", len(counts), kindsOfOperations)
	}
}

func TestOnARealServer(t *testing.T) {
	t.Parallel()
	counts := model.Counts{}
	for seed := *firstSeed; seed < *firstSeed+*serverAPIs; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			if failure := model.Run(model.Draw(seed), newRealServer(t), counts); failure != nil {
				t.Errorf("make model-server SEED=%d SERVER_APIS=1\n%v", seed, failure)
			}
		})
	}
	logCounts(t, counts)
}

func logCounts(t *testing.T, counts model.Counts) {
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%7d %s", counts[what], what)
	}
}
