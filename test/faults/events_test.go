package faults

import (
	"fmt"
	"maps"
	"sort"

	"github.com/anishathalye/porcupine"
	"k8s.io/apimachinery/pkg/watch"
)

// change is one step in the life of a pool.
type change struct {
	revision int64
	name     string
	kind     watch.EventType
}

// journal is every change in order, as etcd itself tells it.
type journal []change

// firstAfter returns the index of the first change after a revision.
func (j journal) firstAfter(revision int64) int {
	return sort.Search(len(j), func(i int) bool { return j[i].revision > revision })
}

// event is a change as a watch of Strata tells it.
type event struct {
	change
	pool pool
}

// stream is what one watch request delivered.
type stream struct {
	watcher, version string
	from             int64
	// listed has each pool's revision, if the watch began with a list.
	listed map[string]int64
	events []event
}

// check reports a stream that is not exactly the journal from its start, for as
// long as it lasted.
func (j journal) check(s stream) error {
	start := j.firstAfter(s.from)
	for i, got := range s.events {
		if start+i >= len(j) {
			return fmt.Errorf("%s, watching from %d, got %+v, which etcd never held", s.watcher, s.from, got)
		}
		if want := j[start+i]; got.change != want {
			return fmt.Errorf("%s, watching from %d, got %+v as event %d, where etcd had %+v", s.watcher, s.from, got, i, want)
		}
	}
	if s.listed == nil {
		return nil
	}
	want := map[string]int64{}
	for _, c := range j[:start] {
		if want[c.name] = c.revision; c.kind == watch.Deleted {
			delete(want, c.name)
		}
	}
	if !maps.Equal(s.listed, want) {
		return fmt.Errorf("%s listed %v at revision %d, where etcd had %v", s.watcher, s.listed, s.from, want)
	}
	return nil
}

// checkWatches holds every stream and every acknowledged write to the journal,
// and all that were told of one change to the same content.
func checkWatches(j journal, streams []stream, history []porcupine.Operation) error {
	type moment struct {
		name     string
		revision int64
	}
	type sighting struct {
		version string
		pool    pool
	}
	seen := map[moment][]sighting{}
	for _, c := range j {
		seen[moment{c.name, c.revision}] = nil
	}
	agree := func(at moment, now sighting) error {
		earlier, happened := seen[at]
		if !happened {
			return fmt.Errorf("%+v was told as %+v, but etcd never held it", at, now)
		}
		for _, before := range earlier {
			if before.pool.at(now.version) != now.pool.at(before.version) {
				return fmt.Errorf("%+v was told both as %+v and as %+v", at, before, now)
			}
		}
		seen[at] = append(earlier, now)
		return nil
	}
	for _, operation := range history {
		c, got := operation.Input.(call), operation.Output.(answer)
		if got.outcome == done && c.verb != remove && c.verb != scale {
			if err := agree(moment{c.name, got.revision}, sighting{c.version, got.pool}); err != nil {
				return err
			}
		}
	}
	for _, s := range streams {
		if err := j.check(s); err != nil {
			return err
		}
		for _, e := range s.events {
			if err := agree(moment{e.name, e.revision}, sighting{s.version, e.pool}); err != nil {
				return err
			}
		}
	}
	return nil
}
