package storage

import (
	"strings"
	"testing"
	"unicode"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/layout"
)

// FuzzStoredValue checks that any bytes get either a reason that is safe to
// print, or an object that can be stored and read again at every version.
func FuzzStoredValue(f *testing.F) {
	for _, value := range readFiles(f, fixtures+"/*/*.value") {
		f.Add([]byte(value))
		f.Add([]byte(value[:len(value)/2]))
		f.Add([]byte(strings.Replace(value, `\"fields\":{`, `\"fields\":{\"later\":[1],`, 1)))
	}
	for _, value := range []string{"", "null", "[]", "{}", "k8s:enc:", "k8s:enc:aescbc:v1:fixture:", "k8s:enc:aesgcm:v1:fixture:short", "k8s\x00\n"} {
		f.Add([]byte(value))
	}
	catalog := etcdtest.Catalog(f, nil)
	_, file, _ := strings.Cut(keyFile(f, append([]string{"identity"}, fixtureKeys...)...), "=")
	keys, err := encryption.Load(f.Context(), file, catalog)
	check(f, err)
	r := etcd.Store{Catalog: catalog, Prefix: layout.DefaultPrefix, Encryption: keys}.Resource(catalog.Kinds[0])

	f.Fuzz(func(t *testing.T, value []byte) {
		v := r.Read(t.Context(), &mvccpb.KeyValue{Key: []byte(keyOf + "aesgcm-fixture"), Value: value})
		said := v.DescribeUnknown()
		if v.Err != nil {
			said = v.Err.Error()
		}
		if strings.ContainsFunc(said, unicode.IsControl) {
			t.Errorf("unsafe to print: %q", said)
		}
		if v.Err != nil {
			return
		}
		for _, version := range versions {
			encoded, err := r.Format.Encode(v.Hub, version)
			check(t, err)
			again, err := r.Format.Decode(encoded)
			if err != nil || again.Version != version || len(again.UnknownFields) > 0 {
				t.Errorf("stored again at %s, it reads as %s with unknown fields %q and error %v:\n%s", version, again.Version, again.UnknownFields, err, encoded)
			}
		}
	})
}
