package faults

import (
	"testing"

	"github.com/anishathalye/porcupine"
	"k8s.io/apimachinery/pkg/watch"
)

func TestHistoryChecker(t *testing.T) {
	first, second := pool{"a", 1, "hidden"}, pool{"b", 2, "hidden"}
	narrow := second.at("v1alpha1")
	acknowledged, lapsed := answer{outcome: done, pool: narrow}, answer{outcome: unknown}
	read := func(p pool) answer { return answer{outcome: done, pool: p} }
	for name, c := range map[string]struct {
		write answer
		reads []answer
		sound bool
	}{
		"a write that is kept":                   {acknowledged, []answer{read(second)}, true},
		"a lost write":                           {acknowledged, []answer{read(first)}, false},
		"a lost hidden field":                    {acknowledged, []answer{read(narrow)}, false},
		"a lost object":                          {acknowledged, []answer{{outcome: missing}}, false},
		"an unanswered write that never lands":   {lapsed, []answer{read(first)}, true},
		"an unanswered write that lands late":    {lapsed, []answer{read(first), read(second)}, true},
		"an unanswered write that is taken back": {lapsed, []answer{read(second), read(first)}, false},
	} {
		history := []porcupine.Operation{
			{Call: 0, Return: 1, Input: call{create, "pool", richest, first}, Output: read(first)},
			{Call: 2, Return: 3, Input: call{replace, "pool", "v1alpha1", narrow}, Output: c.write},
		}
		if c.write.outcome == unknown {
			history[1].Return = never
		}
		for i, got := range c.reads {
			history = append(history, porcupine.Operation{Call: int64(4 + 2*i), Return: int64(5 + 2*i), Input: call{verb: get, name: "pool", version: richest}, Output: got})
		}
		if err := checkLinearizable(history); (err == nil) != c.sound {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWatchChecker(t *testing.T) {
	added := event{change{2, "pool", watch.Added}, pool{image: "a"}}
	modified := event{change{3, "pool", watch.Modified}, pool{image: "b"}}
	deleted := event{change{5, "pool", watch.Deleted}, pool{image: "b"}}
	history := []porcupine.Operation{{Input: call{verb: patch, name: "pool", version: richest}, Output: answer{done, modified.pool, 3}}}
	whole := journal{added.change, modified.change, deleted.change}
	for name, c := range map[string]struct {
		stream stream
		sound  bool
	}{
		"complete":      {stream{events: []event{added, modified, deleted}}, true},
		"cut short":     {stream{events: []event{added}}, true},
		"after a list":  {stream{from: 4, listed: map[string]int64{"pool": 3}, events: []event{deleted}}, true},
		"a stale list":  {stream{from: 4, listed: map[string]int64{"pool": 2}}, false},
		"a gap":         {stream{events: []event{added, deleted}}, false},
		"out of order":  {stream{events: []event{modified, added}}, false},
		"a repeat":      {stream{from: 3, events: []event{deleted, deleted}}, false},
		"other content": {stream{events: []event{added, {modified.change, added.pool}}}, false},
	} {
		if err := checkWatches(whole, []stream{c.stream}, history); (err == nil) != c.sound {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if checkWatches(journal{added.change}, nil, history) == nil {
		t.Error("an acknowledged write that etcd never held went unnoticed")
	}
}
