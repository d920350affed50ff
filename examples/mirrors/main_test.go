package main

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/strata/strata/pkg/apitest"

	v1 "example.com/mirrors/api/v1"
	"example.com/mirrors/api/v1alpha1"
)

func TestLossless(t *testing.T) { apitest.Lossless(t, api, apitest.Options{}) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestControllersAtBothVersions(t *testing.T) { takeTurns(t, apitest.Serve(t, api)) }

// Two controllers take turns at one object, each at its own version, and each drops the annotations.
func takeTurns(t *testing.T, config *rest.Config) {
	log.SetLogger(logr.Discard())
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(v1.GroupVersion, &v1.Mirror{})
	scheme.AddKnownTypes(v1alpha1.GroupVersion, &v1alpha1.Mirror{})
	metav1.AddToGroupVersion(scheme, v1.GroupVersion)
	metav1.AddToGroupVersion(scheme, v1alpha1.GroupVersion)
	c, err := client.New(config, client.Options{Scheme: scheme})
	must(t, err)
	ctx, key := t.Context(), client.ObjectKey{Namespace: "default", Name: "docs"}

	written := v1alpha1.MirrorSpec{URL: "ssh://git.example.com/team/docs", EveryMinutes: 5, Shallow: true}
	must(t, c.Create(ctx, &v1alpha1.Mirror{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: written}))

	var current v1.Mirror
	must(t, c.Get(ctx, key, &current))
	current.Spec.Paused, current.Spec.Interval.Duration, current.Annotations = true, 90*time.Second, nil
	must(t, c.Update(ctx, &current))
	current.Status.Failures = 2
	must(t, c.Status().Update(ctx, &current))

	var old v1alpha1.Mirror
	must(t, c.Get(ctx, key, &old))
	if written.EveryMinutes = 1; old.Spec != written {
		t.Errorf("v1alpha1 shows %+v, want %+v", old.Spec, written)
	}
	old.Spec.URL, old.Annotations = "ssh://git.example.com/team/manual", nil
	must(t, c.Update(ctx, &old))
	old.Status.Commit = "4f2a"
	must(t, c.Status().Update(ctx, &old))

	var last v1.Mirror
	must(t, c.Get(ctx, key, &last))
	spec := v1.MirrorSpec{Host: "git.example.com", Repository: "team/manual", Interval: metav1.Duration{Duration: 90 * time.Second}, Paused: true}
	if status := (v1.MirrorStatus{Commit: "4f2a", Failures: 2}); last.Spec != spec || last.Status != status {
		t.Errorf("v1 shows %+v and %+v, want %+v and %+v", last.Spec, last.Status, spec, status)
	}
}
