package server_test

import (
	"fmt"
	"net/http"
	"strings"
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
	expect(t, s, create("during", "image"), http.StatusServiceUnavailable, "etcd is unavailable")

	etcd.Start()
	await(t, s, get("/readyz"), http.StatusOK)
	await(t, s, create("after", "image"), http.StatusCreated)
	await(t, s, get(pools("v1")), http.StatusOK)
	expect(t, s, get(pools("v1alpha1")), http.StatusOK, `"before"`, `"after"`)
}

func TestFullQuotaIsExplainedAndRecovers(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, pooltest.API(), "--data-quota", "16Mi")
	image := strings.Repeat("x", 900<<10)
	count := 0
	for ; ; count++ {
		code, body := s.Do(create(fmt.Sprint("pool", count), image))
		if code == http.StatusInsufficientStorage {
			mentions(t, body, "out of space", "--data-quota")
			break
		}
		if code != http.StatusCreated || count > 40 {
			t.Fatalf("pool %d: got %d: %.200s", count, code, body)
		}
	}
	// A full database must not keep its server from starting.
	s.Restart("--data-quota", "16Mi")
	expect(t, s, get(pools("v1")+"/pool0"), http.StatusOK)
	for i := range count / 2 {
		expect(t, s, servertest.Request{Method: http.MethodDelete, Path: fmt.Sprint(pools("v1"), "/pool", i)}, http.StatusOK)
	}
	await(t, s, create("again", image), http.StatusCreated)
}
