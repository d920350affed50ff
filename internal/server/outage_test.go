package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func TestHealthFollowsEtcd(t *testing.T) {
	t.Parallel()
	etcd := servertest.StartEtcd(t)
	s := servertest.Start(t, pooltest.API(), etcd.Flag())
	expect(t, s, create("before", "image"), http.StatusCreated)

	etcd.Stop()
	await(t, s, get("/readyz"), http.StatusInternalServerError)
	expect(t, s, get("/livez"), http.StatusOK)
	// The request's own timeout would give 504.
	var waiting sync.WaitGroup
	for name, request := range map[string]servertest.Request{
		"create":      create("during", "image"),
		"watch":       get(pools("v1") + "?watch=true"),
		"an informer": get(pools("v1") + "?watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"),
	} {
		waiting.Go(func() {
			t.Run(name, func(t *testing.T) { expect(t, s, request, http.StatusServiceUnavailable, "etcd is unavailable") })
		})
	}
	waiting.Wait()

	etcd.Start()
	await(t, s, get("/readyz"), http.StatusOK)
	await(t, s, create("after", "image"), http.StatusCreated)
	await(t, s, get(pools("v1")), http.StatusOK)
	expect(t, s, get(pools("v1alpha1")), http.StatusOK, `"before"`, `"after"`)
}

func TestFullQuotaIsExplainedAndRecovers(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, pooltest.API(), "--data-quota", "32Mi")
	image := strings.Repeat("x", 900<<10)
	const count = 20
	// Directly, as that is quicker: 18 MiB of pools.
	expect(t, s, create("pool", image), http.StatusCreated)
	etcd := s.Etcd()
	const key = "/registry/" + group + "/workerpools/default/pool"
	first, err := etcd.Get(t.Context(), key)
	check(t, err)
	for i := range count {
		_, err := etcd.Put(t.Context(), fmt.Sprint(key, i), strings.Replace(string(first.Kvs[0].Value), `"name":"pool"`, fmt.Sprintf(`"name":"pool%d"`, i), 1))
		check(t, err)
	}

	held, withFinalizers := pools("v1")+"/held", create("held", "image")
	withFinalizers.Body = strings.Replace(withFinalizers.Body, `"name"`, `"finalizers":["example.com/a","example.com/b"],"name"`, 1)
	expect(t, s, withFinalizers, http.StatusCreated)

	// No defragmentation can bring that under this quota.
	s.Restart("--data-quota", "16Mi")
	expect(t, s, create("small", "image"), http.StatusInsufficientStorage, "out of space", "--data-quota")
	patch := func(body string) servertest.Request {
		return servertest.Request{Method: http.MethodPatch, Path: held, ContentType: "application/merge-patch+json", Body: body}
	}
	expect(t, s, patch(`{"metadata":{"finalizers":["example.com/a"]}}`), http.StatusInsufficientStorage)
	expect(t, s, servertest.Request{Method: http.MethodDelete, Path: held}, http.StatusOK, "deletionTimestamp")
	expect(t, s, patch(`{"metadata":{"finalizers":["example.com/a"]}}`), http.StatusOK)
	expect(t, s, patch(`{"metadata":{"finalizers":null}}`), http.StatusOK)
	expect(t, s, get(held), http.StatusNotFound)
	expect(t, s, get(pools("v1")+"/pool0"), http.StatusOK)
	storage := func(args ...string) (string, error) {
		stdout, _, err := servertest.Run(t, pooltest.API(), slices.Concat([]string{"storage"}, args, []string{"--data-dir", s.DataDir})...)
		return stdout, err
	}
	for _, args := range [][]string{{"quarantine", key, "--force"}, {"migrate", "--to", "v1"}} {
		_, err := storage(args...)
		mentions(t, fmt.Sprint(err), "raise its quota")
	}
	// The server has no record, which must not pass for its absence.
	if report, err := storage("status"); err != nil || !strings.Contains(report, "supports no decision") || strings.Contains(report, "can be retired") {
		t.Errorf("the status of a full etcd: %v\n%s", err, report)
	}
	for i := range count / 2 {
		expect(t, s, servertest.Request{Method: http.MethodDelete, Path: fmt.Sprint(pools("v1"), "/pool", i)}, http.StatusOK)
	}
	await(t, s, create("again", "image"), http.StatusCreated)
	expect(t, s, create("large", image), http.StatusCreated)
	servertest.Eventually(t, func() error {
		report, err := storage("status", "-o", "json")
		if err == nil && len(decode[struct{ Servers []struct{} }](t, report).Servers) != 1 {
			err = fmt.Errorf("the server has not recorded itself: %s", report)
		}
		return err
	})
}
