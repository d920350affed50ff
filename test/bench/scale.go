package main

import (
	"context"
	"fmt"
)

// scaleOperations are the default of -scale.
var scaleOperations = []string{"cold", "list", "label", "label-paged", "field", "field-paged", "get", "scale", "apply", "create", retireOperation, pressureOperation}

// compareSizes sets each peer against itself with more objects.
func compareSizes(ctx context.Context, s settings) error {
	conditions, failures := s.describe()
	fmt.Println(conditions)
	var rewrite job
	migrates := s.measuresPools() && s.wants(retireOperation)
	if migrates {
		var err error
		rewrite, err = measureRewrite(ctx, s)
		failures = note(ctx, failures, err)
	}
	for _, peer := range s.peers {
		var sizes [2]series
		for range s.runs {
			for i, objects := range []int{s.objects, s.large} {
				r, err := measurePeer(ctx, s.withObjects(objects), peer)
				sizes[i], failures = append(sizes[i], r), note(ctx, failures, err)
			}
		}
		printSizes(s, peer, sizes[0], sizes[1])
		if migrates {
			jobs := map[string]job{}
			failures = note(ctx, failures, runCommands(ctx, s.withObjects(s.large), peer, jobs))
			printJobs(peer, s.large, jobs, nil, rewrite)
		}
		if s.measuresPools() && s.wants(pressureOperation) {
			failures = note(ctx, failures, withTrial(ctx, s, peer, func(t *trial) error { return t.pressOneObject(ctx) }))
		}
	}
	return failures
}

func printSizes(s settings, peer peerType, small, large series) {
	var lines [][]string
	add := func(title string, of metric, target, growth float64) {
		lines = append(lines, []string{
			title, plain(small.values(of)), middle(large.values(of), atMost, targetIf(s.measuresPools(), target)), middle(large.over(small, of), atMost, growth),
		})
	}
	untilWatch := latencyOf(startOperation, 50)
	add("seconds from a start until a watch works", func(r *report) float64 { return untilWatch(r) / 1000 }, maxSecondsUntilWatch, 0)
	add("seconds until a get and a write are answered", func(r *report) float64 { return r.firstWrite.Seconds() }, maxSecondsUntilWrite, 0)
	for _, op := range operations {
		add(op.title+", CPU ms", cpuOf(op.name), 0, targetIf(op.rounds > 0, maxRequestGrowth))
	}
	add("resident MiB at the end", func(r *report) float64 { return r.extensionMiB }, 0, 0)
	// Only a list of everything puts every object's encoding in the cache.
	add("the same, KiB for each object", func(r *report) float64 { return r.extensionMiB * 1024 / float64(max(1, r.objects)) },
		targetIf(s.wants("cold") || s.wants("list"), maxKiBEach), 0)
	add("peak resident MiB", func(r *report) float64 { return r.peakMiB }, 0, 0)
	printTable(peer.title+", by number of objects (at most)", []string{"Figure", fmt.Sprint(s.objects), fmt.Sprint(s.large), "Ratio"}, lines)
}
