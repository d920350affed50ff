package server

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apiserver/pkg/server/healthz"
)

func TestOnlyAnUnhealthyStartIsLogged(t *testing.T) {
	missing := errors.New("there is no CA")
	type probe struct {
		after  time.Duration
		result error
	}
	for name, c := range map[string]struct {
		probes   []probe
		warnings int
	}{
		"a probe comes before the server is ready": {[]probe{{0, missing}, {time.Second, missing}, {time.Second, nil}}, 0},
		"the server never becomes ready":           {[]probe{{0, missing}, {time.Minute, missing}, {time.Second, missing}}, 1},
		"the server was ready":                     {[]probe{{0, nil}, {time.Second, missing}}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log bytes.Buffer
				var result error
				mux := http.NewServeMux()
				healthz.InstallReadyzHandler(mux, healthz.NamedCheck("front-proxy-ca", func(*http.Request) error { return result }))
				handler := (&instance{log: slog.New(slog.NewTextHandler(&log, nil))}).withUnreadyLog(mux)
				for _, p := range c.probes {
					time.Sleep(p.after)
					result = p.result
					handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/readyz", nil))
				}
				if got := strings.Count(log.String(), missing.Error()); got != c.warnings {
					t.Errorf("got %d warnings, want %d:\n%s", got, c.warnings, &log)
				}
			})
		})
	}
}
