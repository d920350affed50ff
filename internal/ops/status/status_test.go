package status_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/ops/status"
)

const records = "/registry/_strata/" + etcdtest.Group

func TestAdvice(t *testing.T) {
	atV1 := strings.NewReplacer("v1alpha1", "v1", `"size":1,"image":"worker:1"`, `"replicas":1`).Replace(etcdtest.Value("new", 1))
	both, one, none := []string{"v1alpha1", "v1beta1"}, []string{"v1beta1"}, []string{}
	store := etcdtest.Start(t)
	for name, c := range map[string]struct {
		prepare   func(etcdtest.Store)
		retirable []string
		says      []string
	}{
		"all at the storage version": {func(etcdtest.Store) {}, both, []string{"v1alpha1 can be retired"}},
		"an empty store":             {func(s etcdtest.Store) { s.Delete("") }, none, []string{"etcd is empty, or the prefix is wrong"}},
		"old objects and no server":  {func(s etcdtest.Store) { s.Plant(2) }, one, []string{"To rewrite 2 objects to v1", "the stored version of 2 objects"}},
		"old objects and a server": {func(s etcdtest.Store) { s.Plant(2); s.AddServer("a", "v1") }, none,
			[]string{"Run 'strata storage migrate workerpools' to rewrite 2 objects", "served by 1 live server"}},
		"a server that serves only v1": {func(s etcdtest.Store) {
			s.AddServer("a", "v1", func(r *liveservers.Resource) { r.ServedVersions = []string{"v1"} })
		}, both, []string{"Nothing to migrate"}},
		"servers that disagree": {func(s etcdtest.Store) { s.AddServer("a", "v1"); s.AddServer("b", "v1beta1") }, none,
			[]string{"Finish the rollout", "written by 1 live server"}},
		"a server with a key": {func(s etcdtest.Store) {
			s.AddServer("a", "v1", func(r *liveservers.Resource) { r.WriteKey.Name = "aescbc:one" })
		}, none,
			[]string{"give it their --encryption-provider-config"}},
		"a field manager":     {func(s etcdtest.Store) { s.Put("new", etcdtest.WithManager(atV1)) }, one, []string{"old (1)", "used by field managers of 1 object"}},
		"an unreadable value": {func(s etcdtest.Store) { s.Put("broken", "junk") }, none, []string{"Repair first: 1 value", "broken: garbage"}},
		"an unknown field":    {func(s etcdtest.Store) { s.Put("newer", etcdtest.WithUnknownField(etcdtest.Value("newer", 1))) }, one, []string{"spec.priority", "--drop-unknown-fields"}},
		"a quarantined value": {func(s etcdtest.Store) { s.PutKey(records+"/quarantine/workerpools/default/a", etcdtest.Value("a", 1)) }, one,
			[]string{etcdtest.Key + "a: at v1alpha1", "may be needed for 1 quarantined value"}},
		"a quarantined value of any version": {func(s etcdtest.Store) {
			s.PutKey(records+"/quarantine/workerpools/default/a", "k8s:enc:aescbc:v1:lost:x")
		}, none,
			[]string{"cannot be decrypted"}},
		"a damaged record of callers":     {func(s etcdtest.Store) { s.PutKey(records+"/callers/workerpools", "junk") }, both, []string{"No callers are shown"}},
		"a store that the servers refuse": {func(s etcdtest.Store) { s.PutKey(records+"/store", `{"awaited":"another"}`) }, none, []string{"The servers refuse this store"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := store.In(t)
			s.Put("new", atV1)
			c.prepare(s)
			report, err := status.Read(t.Context(), s.Store, s.Servers)
			etcdtest.Check(t, err)
			var text strings.Builder
			etcdtest.Check(t, report.Print(&text))
			etcdtest.Says(t, text.String(), c.says...)
			etcdtest.Same(t, "retirable", report.Resources[0].Retirable, c.retirable)
			etcdtest.Same(t, "whether a value is unreadable", report.Unreadable(), s.Raw("broken") != "")
		})
	}
}

func TestAnObjectCountsOnceForEachManagerAndVersion(t *testing.T) {
	s := etcdtest.Start(t)
	entry := func(manager, operation, version string) string {
		return fmt.Sprintf(`{"manager":%q,"operation":%q,"apiVersion":"%s/%s"}`, manager, operation, etcdtest.Group, version)
	}
	s.Put("one", etcdtest.WithMetadata(etcdtest.Value("one", 1), `"managedFields":[`+entry("a", "Apply", "v1")+","+entry("a", "Update", "v1")+","+entry("b", "Update", "v1")+"]"))
	s.Put("two", etcdtest.WithMetadata(etcdtest.Value("two", 1), `"managedFields":[`+entry("a", "Apply", "v1")+","+entry("a", "Update", "v0")+"]"))
	count, err := status.Count(t.Context(), s.Resource(s.Kind))
	etcdtest.Check(t, err)
	etcdtest.Same(t, "objects by version", count.ManagerVersions, map[string]int{"v1": 2, "v0": 1})
	etcdtest.Same(t, "objects by manager", count.Managers, map[string]map[string]int{"v1": {"a": 2, "b": 1}, "v0": {"a": 1}})
}
