package snapshot

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/strata/strata/internal/etcd"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type record struct {
	encoded  []byte
	deletion bool
}

func put(key, value string) record {
	encoded, _ := proto.Marshal(&mvccpb.KeyValue{Key: []byte(key), CreateRevision: 1, Value: []byte(value)})
	return record{encoded: encoded}
}

func deletion(key string) record {
	encoded, _ := proto.Marshal(&mvccpb.KeyValue{Key: []byte(key)})
	return record{encoded: encoded, deletion: true}
}

// withHistory writes a snapshot whose checksum is right, whatever its records are.
func withHistory(t *testing.T, records ...record) (path string) {
	path = filepath.Join(t.TempDir(), "snapshot.db")
	db, err := bolt.Open(path, 0o600, nil)
	check(t, err)
	check(t, db.Update(func(tx *bolt.Tx) error {
		history, err := tx.CreateBucket(schema.Key.Name())
		for i := 0; i < len(records) && err == nil; i++ {
			revision := mvcc.RevToBytes(mvcc.Revision{Main: int64(i + 1)}, mvcc.NewRevBytes())
			if records[i].deletion {
				revision = append(revision, 't')
			}
			err = history.Put(revision, records[i].encoded)
		}
		return err
	}))
	check(t, db.Close())
	data, err := os.ReadFile(path)
	check(t, err)
	sum := sha256.Sum256(data)
	check(t, os.WriteFile(path, append(data, sum[:]...), 0o600))
	return path
}

func TestOnlyTheLastStateOfEachKeyIsRead(t *testing.T) {
	file, err := Open(withHistory(t, put("c", "1"), put("b", "1"), put("a", "1"), deletion("b"), deletion("c"), put("c", ""), put("a", "2"), record{}))
	check(t, err)
	defer file.Close()
	var got []string
	check(t, file.Scan(t.Context(), "", "z", func(page etcd.Page) error {
		for _, kv := range page.KVs {
			got = append(got, string(kv.Key)+"="+string(kv.Value))
		}
		return nil
	}))
	if !slices.Equal(got, []string{"a=2", "c="}) || file.revision != 8 {
		t.Errorf("got %q at revision %d", got, file.revision)
	}
}

func TestADamagedRevisionIsRefused(t *testing.T) {
	whole := put("key", "value").encoded
	for name, damaged := range map[string][]byte{
		"junk": []byte("junk"), "cut in the key": whole[:3], "cut after the key": deletion("key").encoded, "cut in the value": whole[:len(whole)-1],
	} {
		// A later write of the key must not hide it: etcd reads every revision when it starts.
		if _, err := Open(withHistory(t, record{encoded: damaged}, put("key", "later"))); err == nil || !strings.Contains(err.Error(), "revision 1 is damaged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
