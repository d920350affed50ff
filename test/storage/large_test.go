package storage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/strata/strata/internal/servertest"
)

// A server starts on more than 20,000 objects before it has checked them all.
func TestALargeStoreIsServedWhileItIsChecked(t *testing.T) {
	const count = 20_100
	s := newSite(t)
	s.plant(count)
	last := poolName(count - 1)

	first := s.serve()
	contains(t, first.get(path(v1, "/"+last)), fmt.Sprintf(`"replicas":%d`, count-1))
	first.patch(path(v1, "/"+poolName(1)+"/scale"), `{"spec":{"replicas":7}}`)
	// With another server to answer, a new one is not ready until it can list.
	second := s.serve()
	if got := strings.Count(second.get(path(v1beta1, "")), `"uid":"uid-`); got != count {
		t.Errorf("the list has %d pools, want %d", got, count)
	}
	second.Stop()

	s.put("zzz", strings.Replace(oldValue("zzz", 1), v1alpha1, "v0", 1))
	s.refusesToServe(nil, "1 object at v0", "storage migrate")
	first.Stop()
	alone := servertest.New(t, s.api)
	alone.Launch(s.flags...)
	contains(t, fmt.Sprint(alone.Wait()), "1 object at v0")
}
