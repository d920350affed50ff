package storage

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/etcd/callers"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

func (s server) as(userAgent string) *rest.Config {
	config := rest.CopyConfig(s.Config)
	config.UserAgent = userAgent
	return config
}

// awaitCaller waits until status lists a user agent in the wanted state.
func (s site) awaitCaller(userAgent string, wanted func(callers.Caller) bool) (found callers.Caller) {
	s.t.Helper()
	servertest.Eventually(s.t, func() error {
		all := s.count().Callers
		i := slices.IndexFunc(all, func(c callers.Caller) bool { return c.UserAgent == userAgent && wanted(c) })
		if i < 0 {
			return fmt.Errorf("%q is not as wanted among %+v", userAgent, all)
		}
		found = all[i]
		return nil
	})
	return found
}

func TestCallers(t *testing.T) {
	t.Parallel()
	// A header can hold no escape, but it can hold a C1 control and a change of direction.
	const script = "script/1 \u009b2J\u202e"
	s := newSite(t)
	s.plant(1)
	s.run("status", "-o", "json").exits(0, `"callers": []`)
	_, err := s.etcd.Put(t.Context(), "/registry/_strata/"+group+"/callers/workerpools", "junk")
	check(t, err)
	s.run("status").exits(0, "the record of callers is damaged")

	one, two := s.serve(), s.serve()
	events, err := versioned.NewForConfigOrDie(one.as("watcher")).WorkloadsV1alpha1().WorkerPools("").Watch(t.Context(), metav1.ListOptions{})
	check(t, err)
	opened := time.Now()
	before, err := s.etcd.Get(t.Context(), "any")
	check(t, err)
	for _, server := range []server{one, two} {
		for range 50 {
			servertest.Do(t, server.as(script), servertest.Request{Method: http.MethodGet, Path: path(v1alpha1, "/pool-0000/scale")})
		}
	}
	after, err := s.etcd.Get(t.Context(), "any")
	check(t, err)
	// Each server saves once in five seconds.
	if writes, most := after.Header.Revision-before.Header.Revision, 2*(2+int64(time.Since(opened)/(5*time.Second))); writes > most {
		t.Errorf("100 reads made %d writes to etcd", writes)
	}
	for _, target := range []string{path(v1alpha1, ""), path("v9", "")} {
		servertest.Do(t, two.as(script), servertest.Request{Method: http.MethodGet, Path: target})
	}
	servertest.Do(t, two.as("modern"), servertest.Request{Method: http.MethodGet, Path: path(v1, "")})
	// A server saves as it stops.
	two.Stop()
	s.run("status", "-o", "json").exits(0, `"userAgent": "modern"`).lacks("v9")

	caller := s.awaitCaller(script, func(c callers.Caller) bool { return c.Requests == 101 })
	same(t, "the script's version and verbs", append([]string{caller.Version}, caller.Verbs...), []string{v1alpha1, "get", "list"})
	watcher := s.awaitCaller("watcher", func(c callers.Caller) bool { return c.LastSeen.After(opened.Add(time.Second)) })
	same(t, "requests of an open watch", watcher.Requests, 1)
	report := s.run("status").exits(0, caller.User, `"script/1 \u009b2J\u202e"`, "called by 2 clients in the last 24 hours")
	report.lacks("modern")
	report.lacks("\u202e")
	s.run("status", "-o", "json").lacks("\u009b")

	events.Stop()
	one.Stop()
	s.serve()
	same(t, "callers after a restart", len(s.count().Callers), 3)
}

func TestMetricsByVersion(t *testing.T) {
	s := newSite(t)
	server := s.serve()
	server.create(v1alpha1, "old", minimalSpec[v1alpha1])
	server.Stop()
	server = s.serve()
	events, err := versioned.NewForConfigOrDie(server.Config).WorkloadsV1alpha1().WorkerPools("").Watch(t.Context(), metav1.ListOptions{})
	check(t, err)
	at := func(version string) string { return `{resource="` + resource + `",version="` + version + `"} ` }
	awaitMetrics(server, "open_watches"+at(v1alpha1)+"1", "managed_objects"+at(v1alpha1)+"1", "managed_objects"+at(v1)+"0",
		"callers"+at(v1beta1)+"0", "last_call_timestamp_seconds"+at(v1beta1)+"0")
	metrics := server.get("/metrics")
	contains(t, metrics, `apiserver_requested_deprecated_apis{group="`+group+`",removed_release="",resource="workerpools",subresource="",version="v1alpha1"} 1`)
	for _, name := range []string{"callers", "last_call_timestamp_seconds"} {
		if contains(t, metrics, name+at(v1alpha1)); strings.Contains(metrics, name+at(v1alpha1)+"0") {
			t.Errorf("%s is 0 for a version that was called", name)
		}
	}
	events.Stop()
	awaitMetrics(server, "open_watches"+at(v1alpha1)+"0")
}
