package quarantine_test

import (
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/ops/quarantine"
)

func TestQuarantineNeverOverwrites(t *testing.T) {
	one := etcdtest.Start(t)
	two := etcdtest.On(t, etcd.Clients{Main: one.Client, Overrides: map[schema.GroupResource]*clientv3.Client{one.Kind.GroupResource(): etcdtest.StartEtcd(t)}})
	for where, store := range map[string]etcdtest.Store{"one etcd": one, "two etcds": two} {
		t.Run(where, func(t *testing.T) {
			s, ctx, key, original := store.In(t), t.Context(), etcdtest.Key+"a", etcdtest.Value("a", 1)
			release := func() error {
				_, err := quarantine.Release(ctx, s.Live, key)
				return err
			}
			s.Put("a", original)
			etcdtest.Says(t, quarantine.Add(ctx, s.Live, key, false), "is readable", "dependents may be collected", "--force")
			etcdtest.Says(t, quarantine.Add(ctx, s.Live, "/registry/pods/default/a", true), "not the key of an object")
			etcdtest.Says(t, quarantine.Add(ctx, s.Live, etcdtest.Key+"absent", false), "missing")
			etcdtest.Says(t, release(), "not in quarantine")
			etcdtest.Says(t, quarantine.Discard(ctx, s.Live, key), "not in quarantine")
			etcdtest.Same(t, "the value after the refusals", s.Raw("a"), original)

			// A move that was killed after its copy is finished by the next.
			etcdtest.Check(t, quarantine.Copy(ctx, s.Live, &mvccpb.KeyValue{Key: []byte(key), Value: []byte(original)}))
			etcdtest.Check(t, quarantine.Add(ctx, s.Live, key, true))
			etcdtest.Says(t, quarantine.Add(ctx, s.Live, key, true), "in quarantine already")

			s.Put("a", "successor")
			etcdtest.Says(t, release(), "never overwritten")
			etcdtest.Says(t, quarantine.Add(ctx, s.Live, key, false), "never overwritten")
			etcdtest.Same(t, "the successor", s.Raw("a"), "successor")
			s.Delete("a")
			etcdtest.Check(t, release())
			etcdtest.Same(t, "the released value", s.Raw("a"), original)
			etcdtest.Says(t, release(), "not in quarantine")
		})
	}
}

func TestOppositeMovesKeepTheValue(t *testing.T) {
	s, key := etcdtest.Start(t), etcdtest.Key+"a"
	// A move's second transaction deletes the original.
	beforeDeletion := func(meanwhile func()) etcd.Live {
		return etcdtest.On(t, etcd.Clients{Main: etcdtest.Interrupted(s.Client, 2, meanwhile)}).Live
	}
	release := func(live etcd.Live) {
		_, err := quarantine.Release(t.Context(), live, key)
		etcdtest.Check(t, err)
	}
	s.Put("a", "junk")
	if quarantine.Add(t.Context(), beforeDeletion(func() { release(s.Live) }), key, true) == nil {
		t.Error("a move that was undone counts as done")
	}
	etcdtest.Same(t, "the value after a release during its quarantine", s.Raw("a"), "junk")

	etcdtest.Check(t, quarantine.Add(t.Context(), s.Live, key, true))
	release(beforeDeletion(func() { etcdtest.Check(t, quarantine.Add(t.Context(), s.Live, key, true)) }))
	release(s.Live)
	etcdtest.Same(t, "the value after a quarantine during its release", s.Raw("a"), "junk")
}
