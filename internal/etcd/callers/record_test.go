package callers

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/strata/strata/internal/etcd"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func called(version, user, userAgent string, ago time.Duration, requests int64, verbs ...string) Caller {
	return Caller{Version: version, User: user, UserAgent: userAgent, Verbs: verbs, Requests: requests, LastSeen: noon.Add(-ago)}
}

func TestRecordSumsAndForgets(t *testing.T) {
	record := Record{Callers: []Caller{
		called("v1", "ann", "a", time.Hour, 3, "watch"),
		called("v1", "bob", "a", Memory, 1, "get"),
		called("v1", "gone", "a", Memory+time.Second, 1, "get"),
	}}
	got := record.plus([]Caller{called("v2", "ann", "a", 0, 1, "list"), called("v1", "ann", "a", 2*time.Hour, 2, "get", "watch")}, noon)
	want := []Caller{called("v1", "ann", "a", time.Hour, 5, "get", "watch"), called("v1", "bob", "a", Memory, 1, "get"), called("v2", "ann", "a", 0, 1, "list")}
	if diff := cmp.Diff(want, got.Callers); diff != "" {
		t.Error(diff)
	}
}

func TestFloodPushesOutOnlyItself(t *testing.T) {
	quiet := []Caller{called("v1", "nightly", "job", 20*time.Hour, 1, "list"), called("v2", "flood", "old", 20*time.Hour, 1, "list")}
	record := Record{Callers: quiet}
	for round := range 3 {
		var calls []Caller
		for i := range 500 {
			calls = append(calls, called("v1", "flood", fmt.Sprint(round, "-", i), 0, 1, "get"))
		}
		record = record.plus(calls, noon)
	}
	var requests int64
	for _, c := range record.Callers {
		requests += c.Requests
	}
	if len(record.Callers) != maxNamed+2 || requests != 1502 {
		t.Errorf("got %d entries for %d requests", len(record.Callers), requests)
	}
	for _, c := range quiet {
		if !slices.ContainsFunc(record.Callers, func(kept Caller) bool { return cmp.Equal(kept, c) }) {
			t.Errorf("%s was pushed out", c)
		}
	}
}

func TestUnsavedCallsAreBounded(t *testing.T) {
	r := NewRecorder(etcd.Live{}, "")
	for i := range 3 * maxUnsaved {
		r.Note(Call{Version: "v1", User: "u", UserAgent: fmt.Sprint(i, "\xff", strings.Repeat("é", 4000)), Verb: "get"})
	}
	if others := r.unsaved[identity{version: "v1", user: Others}]; len(r.unsaved) != maxUnsaved+1 || others.Requests != 2*maxUnsaved {
		t.Errorf("got %d entries, and %v", len(r.unsaved), others)
	}
	for id := range r.unsaved {
		if len(id.userAgent) > 2*maxText || !utf8.ValidString(id.userAgent) {
			t.Fatalf("kept the user agent %q", id.userAgent)
		}
	}
}
