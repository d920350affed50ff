package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/strata/strata/pkg/apitest"

	v1 "example.com/backups/pkg/apis/backups/v1"
	"example.com/backups/pkg/apis/backups/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T, config *rest.Config) client.Client {
	t.Helper()
	log.SetLogger(logr.Discard())
	scheme := runtime.NewScheme()
	must(t, v1.AddToScheme(scheme))
	must(t, v1alpha1.AddToScheme(scheme))
	c, err := client.New(config, client.Options{Scheme: scheme})
	must(t, err)
	return c
}

func newPlan() *v1.BackupPlan {
	return &v1.BackupPlan{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "database"},
		Spec:       v1.BackupPlanSpec{Paths: []string{"/var/lib/db", "/etc/db"}, Interval: metav1.Duration{Duration: time.Hour}, Paused: true},
	}
}

// A controller that knows only v1alpha1 edits a plan and reports its status. A
// cache at v1 sees both changes, and all that v1alpha1 cannot show.
func TestOldControllerAndNewCache(t *testing.T) {
	ctx, config := t.Context(), apitest.Serve(t, api)
	c := newClient(t, config)
	cached, err := cache.New(config, cache.Options{Scheme: c.Scheme()})
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := cached.Start(ctx); err != nil {
			t.Error(err)
		}
	})
	for _, obj := range []client.Object{&v1.BackupPlan{}, &v1.Vault{}} {
		_, err := cached.GetInformer(ctx, obj)
		must(t, err)
	}
	if !cached.WaitForCacheSync(ctx) {
		t.Fatal("the cache did not sync")
	}

	vault := &v1.Vault{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1.VaultSpec{URL: "s3://backups"}}
	must(t, c.Create(ctx, vault))
	must(t, c.Create(ctx, newPlan()))
	key := client.ObjectKeyFromObject(newPlan())

	var old v1alpha1.BackupPlan
	must(t, c.Get(ctx, key, &old))
	old.Spec.Path, old.Annotations = "/data/db", nil
	must(t, c.Update(ctx, &old))
	old.Status.LastBackupTime = new(metav1.Now())
	must(t, c.Status().Update(ctx, &old))

	var seen v1.BackupPlan
	must(t, wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		err := cached.Get(ctx, key, &seen)
		if err == nil {
			err = cached.Get(ctx, client.ObjectKey{Name: seen.Spec.Vault}, &v1.Vault{})
		}
		return err == nil && seen.Status.LastBackupTime != nil, client.IgnoreNotFound(err)
	}))
	if !slices.Equal(seen.Spec.Paths, []string{"/data/db", "/etc/db"}) || !seen.Spec.Paused || len(seen.Annotations) > 0 {
		t.Errorf("the cache holds %+v", seen)
	}

	var selected v1.BackupPlanList
	must(t, c.List(ctx, &selected, client.MatchingFields{"spec.vault": "default"}))
	if len(selected.Items) != 1 {
		t.Errorf("selected %d plans by their vault, want 1", len(selected.Items))
	}

	old.Spec.Every.Duration = time.Second
	if err := c.Update(ctx, &old); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "spec.every") {
		t.Errorf("want an error that names the field of v1alpha1, got %v", err)
	}
	old.Spec.Every.Duration, old.Spec.Path = time.Hour, "relative"
	if err := c.Update(ctx, &old); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "spec.path:") {
		t.Errorf("want the marker of v1alpha1 enforced, got %v", err)
	}
	for _, paths := range [][]string{nil, {}, {"/data", "relative"}} {
		seen.Spec.Paths = paths
		if err := c.Update(ctx, &seen); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "spec.paths") || strings.Contains(err.Error(), "allOf") {
			t.Errorf("want the paths %q refused, got %v", paths, err)
		}
	}
	vault.Spec.URL = "s3://elsewhere"
	if err := c.Update(ctx, vault); !apierrors.IsInvalid(err) {
		t.Errorf("want the move of a vault refused, got %v", err)
	}
}
