package stored_test

import (
	"cmp"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/pkg/apis/workloads"
)

func TestEachKindOfDamageIsNamed(t *testing.T) {
	r := etcd.Store{Prefix: layout.DefaultPrefix}.Resource(etcdtest.Catalog(t, nil).Kinds[0])
	good := etcdtest.Value("x", 1)
	for name, c := range map[string]struct{ value, reason string }{
		"carrier":    {etcdtest.WithMetadata(good, `"annotations":{"`+etcdtest.Group+`/carried-spec":"{"}`), "carried-spec cannot be read"},
		"empty":      {"", "empty"},
		"encrypted":  {"k8s:enc:kms:v2:vault:\x00\x01", "encrypted with the key kms:vault"},
		"garbage":    {"\x00\x01\x02", "garbage"},
		"headerless": {"k8s:enc:aescbc", "names no key"},
		"mistyped":   {strings.Replace(good, `"size":1`, `"size":"one"`, 1), "malformed"},
		"nameless":   {etcdtest.Value("", 1), "lacks a name"},
		"other":      {`{"apiVersion":"v1","kind":"Pod"}`, "not a WorkerPool"},
		"trailing":   {good + "}", "garbage"},
		"truncated":  {good[:len(good)-20], "truncated"},
		"version":    {strings.Replace(good, "v1alpha1", "v9", 1), "unknown version: it is stored at v9"},
	} {
		t.Run(name, func(t *testing.T) {
			v := r.Read(t.Context(), &mvccpb.KeyValue{Key: []byte(etcdtest.Key + "x"), Value: []byte(c.value)})
			etcdtest.Says(t, v.Err, c.reason)
			etcdtest.Same(t, "whether a converter is blamed", v.Unconvertible(), false)
		})
	}
}

func TestReadBack(t *testing.T) {
	format := stored.NewFormat(etcdtest.Catalog(t, nil).Kinds[0])
	object, err := format.Decode([]byte(etcdtest.Value("x", 3)))
	etcdtest.Check(t, err)
	for _, version := range []string{"v1", "v1beta1", "v1alpha1"} {
		value, err := format.Encode(object.Hub, version)
		etcdtest.Check(t, err)
		if back, same, err := format.ReadBack(value, object.Hub); err != nil || !same || back.Version != version {
			t.Errorf("the value at %s reads back at %q: the same %t, %v", version, back.Version, same, err)
		}
	}
	if _, same, err := format.ReadBack([]byte(etcdtest.Value("x", 4)), object.Hub); same || err != nil {
		t.Errorf("another size reads back: the same %t, %v", same, err)
	}
	if _, same, err := format.ReadBack([]byte("{"), object.Hub); same || err == nil {
		t.Errorf("a truncated value reads back: the same %t, %v", same, err)
	}
}

func TestUndefinedFieldsAreNamedAlikeInEveryItem(t *testing.T) {
	format := stored.NewFormat(etcdtest.Catalog(t, nil).Kinds[0])
	object, err := format.Decode([]byte(strings.NewReplacer("v1alpha1", "v1", `"size":1,"image":"worker:1"`,
		`"template":{"containers":[{"name":"a","image":"a","priority":1},{"name":"b","image":"b","priority":2}]}`).Replace(etcdtest.Value("x", 1))))
	etcdtest.Check(t, err)
	fields, _, err := format.Undefined(object)
	etcdtest.Check(t, err)
	etcdtest.Same(t, "the fields", fields, []string{"spec.template.containers[*].priority"})
}

func TestEncodeKeeping(t *testing.T) {
	format := stored.NewFormat(etcdtest.Catalog(t, nil).Kinds[0])
	data := []byte(strings.NewReplacer("v1alpha1", "v1", `"size":1,"image":"worker:1"`,
		`"template":{"containers":[{"name":"a","image":"a","priority":7}]}`).Replace(etcdtest.Value("x", 1)))
	old, err := format.Decode(data)
	etcdtest.Check(t, err)
	encode := func(edit func(*workloads.WorkerPool)) string {
		pool := old.Hub.DeepCopyObject().(*workloads.WorkerPool)
		edit(pool)
		value, err := format.EncodeKeeping(pool, old, data)
		etcdtest.Check(t, err)
		return string(value)
	}
	etcdtest.Same(t, "the value after no change", encode(func(*workloads.WorkerPool) {}), string(data))
	etcdtest.Says(t, encode(func(p *workloads.WorkerPool) { p.Finalizers = []string{"hold"} }), `"finalizers":["hold"]`, `"priority":7`)
	etcdtest.Same(t, "the value after a change to the list that has the field", encode(func(p *workloads.WorkerPool) { p.Spec.Template.Containers[0].Image = "b" }), "")
}

func TestTheNameOfADefinition(t *testing.T) {
	for value, want := range map[string]string{
		`{"metadata":{"name":"a","resourceVersion":"definition:12ab"},"spec":{}}`: `{"metadata":{"name":"a","resourceVersion":""},"spec":{}}`,
		`{"metadata":{"labels":{"resourceVersion":"definition:12ab"}}}`:           "",
		`{"metadata":{"name":"a"},"spec":{"resourceVersion":"definition:12ab"}}`:  "",
	} {
		etcdtest.Same(t, "whether "+value+" names one", stored.IsNamed([]byte(value)), want != "")
		etcdtest.Same(t, "the manifest", string(stored.WithoutName([]byte(value))), cmp.Or(want, value))
	}
}
