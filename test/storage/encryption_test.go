package storage

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	kmsapi "k8s.io/kms/apis/v2"
	"k8s.io/kms/pkg/service"
)

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve()
	n := server.populate("") + 1
	s.put("newer", strings.NewReplacer(v1alpha1, v1, `"size":1,"image":"worker:1"`, `"priority":7`).Replace(oldValue("newer", 1)))
	before := server.view(v1)
	s.with(keyFile(t, "aescbc:one", "identity")).refusesToServe(nil, "the live server "+server.id()+" cannot read", "give every server the key")

	from := "identity"
	// The last step takes encryption off again.
	for _, to := range []string{"aescbc:one", "aesgcm:two:with:colons", "secretbox:three", "identity"} {
		both := s.with(keyFile(t, to, from))
		server.Stop()
		server = both.serve()
		same(t, "keys before", both.count().EncryptionKeys, map[string]int{from: n})
		both.run("status").exits(0, "Run 'strata storage migrate workerpools'", "The key "+from+" is still in use")
		both.run("migrate").exits(0, fmt.Sprintf("migrated %d of", n), "key "+to)
		both.run("status").exits(0, "The key "+from+" can be removed")
		same(t, "encrypted", strings.HasPrefix(s.raw("full"), "k8s:enc:"), to != "identity")
		same(t, "readable in etcd", strings.Contains(s.raw("full"), "render:4"), to == "identity")

		only := s.with(keyFile(t, to))
		server.Stop()
		server = only.serve()
		same(t, "what clients see with only "+to, server.view(v1), before)
		same(t, "keys after", only.count().EncryptionKeys, map[string]int{to: n})
		only.run("get", "wp", "newer").exits(0, "priority: 7")
		from = to
	}
}

func TestWithoutTheRightKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(2)
	s.with(keyFile(t, "aescbc:old", "identity")).run("migrate", "--to", v1).exits(0)
	keys := keyFile(t, "aesgcm:new", "aescbc:old")
	server := s.with(keys).serve()
	server.create(v1, "fresh", minimalSpec[v1])
	revisions := s.revisions()

	count := s.count()
	same(t, "keys, counted without them", count.EncryptionKeys, map[string]int{"aescbc:old": 2, "aesgcm:new": 1})
	same(t, "objects, unreadable and readable", []int{count.Objects, len(count.Unreadable), len(count.StoredVersions)}, []int{3, 3, 0})
	s.run("status").exits(1, "encrypted with the key aescbc:old", "ENCRYPTION KEY").lacks("can be retired")
	s.run("migrate").exits(1, server.id(), "--encryption-provider-config")
	s.run("quarantine", keyOf+"fresh").exits(1, server.id(), "--force")

	impostor := s.with(keyFile(t, "aesgcm:new=another secret", "aescbc:old"))
	impostor.run("get", "wp", "fresh").exits(1, "undecryptable: the key aesgcm:new does not open it")
	impostor.run("migrate").exits(1, server.id(), "--encryption-provider-config")
	impostor.refusesToServe(nil, "the same secret")
	s.refusesToServe(nil, server.id())
	same(t, "revisions", s.revisions(), revisions)

	// aesgcm ties a value to its key, which quarantine must not upset.
	s = s.with(keys)
	s.run("quarantine", keyOf+"fresh", "--force").exits(0)
	s.run("status").exits(0, keyOf+"fresh: at v1").lacks(base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%32s", "new")))
	s.run("release", keyOf+"fresh").exits(0).lacks("unreadable")
	server.get(path(v1, "/fresh"))
}

func TestEncryptionFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(1)
	const flag = "--encryption-provider-config="
	content, err := os.ReadFile(strings.TrimPrefix(keyFile(t, "aescbc:one", "identity"), flag))
	check(t, err)
	good := string(content)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"),
		strings.Replace(good, resource, `"*.`+group+`"`, 1),
		strings.Replace(good, resource, `"*.*"`, 1),
	} {
		s.with(flag+tempFile(t, text)).run("migrate", "--to", v1, "--dry-run").exits(0, "key aescbc:one")
	}
	for text, message := range map[string]string{
		"":        "is empty",
		"kind: [": "cannot be used",
		strings.Replace(good, resource, "secrets", 1): "list " + resource + " under resources",
	} {
		bad := s.with(flag + tempFile(t, text))
		bad.run("status").exits(1, message)
		bad.refusesToServe(nil, message)
	}
	s.with(flag+"absent.yaml").run("status").exits(1, "absent.yaml", "no such file")
}

// plugin is a KMS plugin whose key has an ID that can change, and encrypts nothing.
type plugin struct{ keyID atomic.Value }

func (p *plugin) Status(context.Context) (*service.StatusResponse, error) {
	return &service.StatusResponse{Version: "v2", Healthz: "ok", KeyID: p.keyID.Load().(string)}, nil
}

func (p *plugin) Encrypt(_ context.Context, _ string, data []byte) (*service.EncryptResponse, error) {
	return &service.EncryptResponse{Ciphertext: data, KeyID: p.keyID.Load().(string)}, nil
}

func (p *plugin) Decrypt(_ context.Context, _ string, request *service.DecryptRequest) ([]byte, error) {
	return request.Ciphertext, nil
}

func TestKMS(t *testing.T) {
	t.Parallel()
	kms, socket := &plugin{}, filepath.Join(t.TempDir(), "kms")
	kms.keyID.Store("one")
	listener, err := net.Listen("unix", socket)
	check(t, err)
	rpc := grpc.NewServer()
	kmsapi.RegisterKeyManagementServiceServer(rpc, service.NewGRPCService(socket, 0, kms))
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)

	s := newSite(t).with("--encryption-provider-config=" + tempFile(t, configHead+
		"  - kms: {apiVersion: v2, name: vault, endpoint: 'unix://"+socket+"', timeout: 1m}\n  - identity: {}\n"))
	s.plant(2)
	server := s.serve()
	contains(t, server.get("/readyz?verbose"), "kms-providers ok")
	server.create(v1, "fresh", minimalSpec[v1])
	before := server.view(v1)
	s.run("migrate").exits(0, "migrated 2 of 3", "key kms:vault")

	// The plugin's own key changes, under the same name.
	kms.keyID.Store("two")
	s.run("status").exits(0, "to rewrite 3 objects")
	s.run("migrate").exits(0, "migrated 3 of 3")
	s.run("status").exits(0, "Nothing to migrate")
	same(t, "the pools", server.view(v1), before)
}

func TestAForgottenKeyNeverLeadsToPlainText(t *testing.T) {
	t.Parallel()
	const flag, record = "--encryption-provider-config", "/registry/_strata/" + group + "/encryption/workerpools"
	s := newSite(t)
	s.plant(3)
	plain := s.backUp()
	s.clear()
	encrypted := s.with(keyFile(t, "aescbc:one", "identity"))
	encrypted.serve().Stop()
	s.refusesToServe(nil, "plain text", "aescbc:one", flag)
	s.run("recover", plain).exits(1, "plain text", flag)

	// Most objects are still plain, as after encryption was switched on with no migration.
	s.plant(100)
	server := encrypted.serve()
	server.create(v1, "secret", minimalSpec[v1])
	server.Stop()
	revisions := s.revisions()
	s.run("quarantine", keyOf+"secret").exits(1, flag, "--force")
	s.refusesToServe([]string{keyFile(t, "aescbc:two", "identity")}, "1 object", "aescbc:one", flag)
	s.refusesToServe([]string{keyFile(t, "aescbc:one=another secret", "identity")}, "1 object", "a name of its own", flag)

	refusesAll := func() {
		t.Helper()
		for _, flags := range [][]string{nil, {keyFile(t, "identity")}, {keyFile(t, "identity", "aescbc:two")}} {
			s.refusesToServe(flags, "plain text", "aescbc:one", flag)
			for _, args := range [][]string{{"migrate", "--to", v1}, {"retire", "wp", v1alpha1, "--to", v1}, {"recover", plain, "--overwrite", "--prune"}} {
				s.with(flags...).run(args...).exits(1, "plain text", flag)
			}
		}
		same(t, "revisions", s.revisions(), revisions)
	}
	refusesAll()
	// A store that has no record is known by its values.
	_, err := s.etcd.Delete(t.Context(), record)
	check(t, err)
	refusesAll()

	encrypted.run("migrate", "--to", v1).exits(0)
	s.with(keyFile(t, "identity", "aescbc:one")).run("migrate", "--to", v1).exits(0, "migrated 101 of 101")
	s.serve().get(path(v1, "/secret"))
}

func TestASnapshotAfterEncryptingHasNoPlainText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(3)
	encrypted := s.with(keyFile(t, "aescbc:one", "identity"))
	encrypted.run("migrate", "--to", v1).exits(0)
	const plain = `"kind":"WorkerPool"`
	_, whole := s.save("--whole-etcd")
	same(t, "whether etcd's own file has plain text", strings.Contains(whole, plain), true)

	file, content := s.save()
	same(t, "whether the snapshot has plain text", strings.Contains(content, plain), false)
	s.clear()
	encrypted.recovers([4]int{3, 0, 0, 0}, "--from="+file)
}
