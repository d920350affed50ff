package storage

import (
	"strings"
	"testing"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func TestMigrationStopsShortOfTheQuota(t *testing.T) {
	t.Parallel()
	const quota, pools = 24 << 20, 150
	endpoint := startPlainEtcd(t, quota)
	s := site{t: t, etcd: servertest.Connect(t, endpoint), api: pooltest.API(), flags: []string{"--etcd-servers=" + endpoint}}
	for i := range pools {
		s.put(poolName(i), strings.Replace(oldValue(poolName(i), 1), `"metadata":{`, `"metadata":{"annotations":{"a":"`+strings.Repeat("x", 100<<10)+`"},`, 1))
	}
	s.run("migrate", "--to", v1).exits(1, "etcd is nearly full", "of 24 MiB", "can be run again")
	if stored := s.count().StoredVersions; stored[v1] == 0 || stored[v1]+stored[v1alpha1] != pools {
		t.Errorf("the stored versions are %v", stored)
	}
	// Others can still write, as no alarm was raised.
	s.put("next", oldValue("next", 1))
}
