package server

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/strata/strata/internal/upstream"
)

// startingTime is how long a server may take to become ready before that is logged.
// Every start fails some checks at first, such as the one for the front proxy's CA.
const startingTime = 15 * time.Second

// withUnreadyLog logs each check that starts to fail a readiness probe, and why.
// The answer withholds the reason, and the kubelet shows not even the name.
func (s *instance) withUnreadyLog(next http.Handler) http.Handler {
	var failing sync.Map
	var wasReady atomic.Bool
	started := time.Now()
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/readyz" || req.URL.Query().Has("exclude") {
			next.ServeHTTP(w, req)
			return
		}
		answer := &keptAnswer{header: w.Header(), code: http.StatusOK}
		next.ServeHTTP(answer, req)
		if answer.code == http.StatusOK {
			wasReady.Store(true)
			failing.Clear()
		} else if wasReady.Load() || time.Since(started) > startingTime {
			for _, check := range upstream.FailedChecks(answer.String()) {
				if _, logged := failing.LoadOrStore(check, nil); !logged && check != "shutdown" {
					s.log.Warn("Not ready", "check", check, "reason", reasonOf(next, req, check))
				}
			}
		}
		w.WriteHeader(answer.code)
		_, _ = io.Copy(w, answer)
	})
}

// reasonOf asks one check, which then tells its reason.
func reasonOf(handler http.Handler, probe *http.Request, check string) string {
	req, answer := probe.Clone(probe.Context()), &keptAnswer{header: http.Header{}, code: http.StatusOK}
	req.URL.Path += "/" + check
	if handler.ServeHTTP(answer, req); answer.code == http.StatusOK {
		return "it has passed since"
	}
	return upstream.CheckFailure(answer.String())
}

type keptAnswer struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (a *keptAnswer) Header() http.Header  { return a.header }
func (a *keptAnswer) WriteHeader(code int) { a.code = code }
