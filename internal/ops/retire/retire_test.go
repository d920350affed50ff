package retire_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/retire"
)

func TestRetire(t *testing.T) {
	callsNow := fmt.Sprintf(`{"callers":[{"version":"v1alpha1","user":"ci","userAgent":"script","verbs":["get"],"lastSeen":%q}]}`, time.Now().Format(time.RFC3339))
	finding := func(references ...retire.Reference) retire.Cluster {
		return func(context.Context, *kind.Kind, string, string) ([]retire.Reference, error) { return references, nil }
	}
	const records = "/registry/_strata/" + etcdtest.Group
	store := etcdtest.Start(t)
	for name, c := range map[string]struct {
		prepare func(etcdtest.Store)
		options retire.Options
		// rewritten is how many of the two pools leave v1alpha1.
		rewritten int
		says      []string
	}{
		"with no server": {nil, retire.Options{To: "v1"}, 2, []string{
			"found 2 objects, 2 stored at v1alpha1 and 1 with a field manager at it; 1 object with an owner at it", "Rewrote 2 objects", "Take a new snapshot"}},
		"a dry run":               {nil, retire.Options{To: "v1", DryRun: true}, 0, []string{"Would rewrite 2 objects", "without --dry-run"}},
		"a server that serves it": {func(s etcdtest.Store) { s.AddServer("a", "v1") }, retire.Options{}, 2, []string{"--runtime-config " + etcdtest.Group + "/v1alpha1=false"}},
		"a server that does not": {func(s etcdtest.Store) {
			s.AddServer("a", "v1", func(r *liveservers.Resource) { r.ServedVersions = []string{"v1beta1"} })
		}, retire.Options{}, 2, []string{"field managers to v1, owner references to v1beta1", "Next: deploy a build"}},
		"a server that stores it": {func(s etcdtest.Store) { s.AddServer("a", "v1alpha1") }, retire.Options{}, 0, []string{"storage version of the live server a"}},
		"a server that serves no other": {func(s etcdtest.Store) {
			s.AddServer("a", "v1", func(r *liveservers.Resource) { r.ServedVersions = []string{"v1alpha1"} })
		}, retire.Options{}, 0, []string{"no other version is served"}},
		"a recent caller": {func(s etcdtest.Store) { s.PutKey(records+"/callers/workerpools", callsNow) },
			retire.Options{To: "v1", QuietFor: time.Hour}, 0, []string{"called by ci with script (get)"}},
		"a damaged record of callers": {func(s etcdtest.Store) { s.PutKey(records+"/callers/workerpools", "junk") },
			retire.Options{To: "v1", QuietFor: time.Hour}, 0, []string{"give --quiet-for 0"}},
		"a store that the servers refuse": {func(s etcdtest.Store) { s.PutKey(records+"/store", `{"awaited":"another"}`) },
			retire.Options{To: "v1"}, 0, []string{"the servers refuse this store"}},
		"a reference in the cluster": {nil, retire.Options{To: "v1", Cluster: finding(retire.Reference{What: "a webhook", Remedy: "edit it"})},
			0, []string{"In the way:\n  a webhook: edit it", "No stored object was changed"}},
		"a harmless reference": {nil, retire.Options{To: "v1", Cluster: finding(retire.Reference{What: "a role", Remedy: "tidy it", Harmless: true})},
			2, []string{"a role: tidy it."}},
		"an unreadable value": {func(s etcdtest.Store) { s.Put("broken", "junk") }, retire.Options{To: "v1"}, 2, []string{"broken: garbage", "skipped objects"}},
		"a quarantined value": {func(s etcdtest.Store) {
			s.PutKey(records+"/quarantine/workerpools/default/aside", etcdtest.Value("aside", 1))
		},
			retire.Options{To: "v1"}, 2, []string{"aside stays at v1alpha1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := store.In(t)
			s.Put("parent", etcdtest.WithManager(etcdtest.Value("parent", 1)))
			s.Put("child", etcdtest.WithOwner(etcdtest.Value("child", 1), "parent"))
			if c.prepare != nil {
				c.prepare(s)
			}
			c.options.Progress = func(string, int, int) {}
			report, err := retire.Run(t.Context(), s.Live, s.Kind, "v1alpha1", c.options)
			etcdtest.Check(t, err)
			var text strings.Builder
			etcdtest.Check(t, report.Print(&text))
			etcdtest.Says(t, text.String(), c.says...)
			etcdtest.Same(t, "pools at v1", s.Versions()["v1"], c.rewritten)
			if values := s.Raw("parent") + s.Raw("child"); c.rewritten > 0 {
				etcdtest.Says(t, values, `"manager":"old"`, `"f:containers"`, `"uid":"uid-parent"}]`)
				etcdtest.Same(t, "whether a value names the version", strings.Contains(values, "v1alpha1"), false)
			}
		})
	}
}

func TestAManagerIsNotMovedToAVersionThatHidesItsFields(t *testing.T) {
	s := etcdtest.Start(t)
	rich := etcdtest.WithMetadata(strings.NewReplacer("v1alpha1", "v1beta1", `"size":1,"image":"worker:1"`,
		`"container":{"name":"worker","image":"a","resources":{"limits":{"memory":"1Gi"}}}`).Replace(etcdtest.Value("rich", 1)),
		`"managedFields":[{"manager":"m","operation":"Apply","apiVersion":"`+etcdtest.Group+`/v1beta1","fieldsType":"FieldsV1",`+
			`"fieldsV1":{"f:spec":{"f:container":{"f:resources":{"f:limits":{"f:memory":{}}}}}}}]`)
	s.Put("rich", rich)
	report, err := retire.Run(t.Context(), s.Live, s.Kind, "v1beta1", retire.Options{To: "v1alpha1", Progress: func(string, int, int) {}})
	etcdtest.Check(t, err)
	etcdtest.Says(t, report.Skipped, "v1alpha1 cannot show fields that its managers own", "make v1 the storage version first")
	etcdtest.Same(t, "the value", s.Raw("rich"), rich)
}
