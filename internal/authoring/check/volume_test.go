package check

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

func TestAVolumeWhoseDiskWouldGoIsRefused(t *testing.T) {
	var asked atomic.Bool
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		http.NotFound(w, r)
	}))
	defer cluster.Close()
	for policy, refused := range map[string]bool{"Delete": true, "Recycle": true, "Retain": false, "null": false} {
		samples, err := ReadSamples(strings.NewReader("{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {persistentVolumeReclaimPolicy: " + policy + "}}]}"))
		if err != nil {
			t.Fatal(err)
		}
		_, err = Run(t.Context(), &rest.Config{Host: cluster.URL}, samples, Options{ClusterScoped: true, Notices: io.Discard})
		if wentOn := asked.Swap(false); wentOn == refused || strings.Contains(fmt.Sprint(err), `"data" could get its disk erased`) != refused {
			t.Errorf("with the policy %s: the cluster was asked: %v; the error: %v", policy, wentOn, err)
		}
	}
}

func TestAnExportWithFinalizersNeedsConsent(t *testing.T) {
	var asked atomic.Bool
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		http.NotFound(w, r)
	}))
	defer cluster.Close()
	samples, err := ReadSamples(strings.NewReader("{apiVersion: example.com/v1, kind: Database, metadata: {name: orders, finalizers: [example.com/drop]}}"))
	if err != nil {
		t.Fatal(err)
	}
	for _, allowed := range []bool{false, true} {
		_, err = Run(t.Context(), &rest.Config{Host: cluster.URL}, samples, Options{Finalized: allowed, Notices: io.Discard})
		if wentOn := asked.Swap(false); wentOn != allowed || errors.Is(err, ErrFinalized) == allowed {
			t.Errorf("with consent %v: the cluster was asked: %v; the error: %v", allowed, wentOn, err)
		}
	}
}
