package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/apitest"
	"github.com/strata/strata/pkg/registry"

	"example.com/backups/pkg/apis/backups"
	v1 "example.com/backups/pkg/apis/backups/v1"
)

// nextRelease is this program once v1alpha1 has left it.
func nextRelease() apiserver.API {
	next, onlyV1 := api, plans
	onlyV1.Versions = plans.Versions[:1]
	next.AddToScheme = new(runtime.NewSchemeBuilder(backups.AddToScheme, v1.AddToScheme)).AddToScheme
	next.Resources = []registry.Resource{onlyV1.Resource(), vaults.Resource()}
	return next
}

func TestMigrateAndRetire(t *testing.T) {
	ctx, dataDir := t.Context(), "--data-dir="+t.TempDir()
	storedVersion := func() string {
		var stdout strings.Builder
		must(t, apiserver.Run(ctx, api, []string{"storage", "get", "backupplans", "database", "-n", "shop", dataDir}, apiserver.Options{Stdout: &stdout}))
		line, _, _ := strings.Cut(stdout.String(), "\n")
		return strings.TrimPrefix(line, "apiVersion: backups.example.com/")
	}

	written := newPlan()
	t.Run("store at v1alpha1", func(t *testing.T) {
		must(t, newClient(t, apitest.Serve(t, api, dataDir, "--storage-version=backupplans=v1alpha1")).Create(ctx, written))
	})
	if got := storedVersion(); got != "v1alpha1" {
		t.Fatalf("stored at %s, want v1alpha1", got)
	}

	_, stop, err := apitest.Start(ctx, nextRelease(), dataDir)
	if err == nil {
		must(t, stop())
	}
	if !strings.Contains(fmt.Sprint(err), "backups storage migrate") {
		t.Fatalf("want a build without v1alpha1 to refuse to start and name the cure, got %v", err)
	}

	must(t, apiserver.Run(ctx, api, []string{"storage", "migrate", "backupplans", "--to=v1", dataDir}, apiserver.Options{}))
	if got := storedVersion(); got != "v1" {
		t.Fatalf("stored at %s after the migration, want v1", got)
	}

	var read v1.BackupPlan
	must(t, newClient(t, apitest.Serve(t, nextRelease(), dataDir)).Get(ctx, client.ObjectKeyFromObject(written), &read))
	if !reflect.DeepEqual(read.Spec, written.Spec) || read.UID != written.UID {
		t.Errorf("wrote %+v, and read %+v", written, read)
	}
}
