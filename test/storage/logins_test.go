package storage

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/test/cluster"
)

func TestEtcdWithLogins(t *testing.T) {
	t.Parallel()
	ca, err := cluster.NewAuthority("etcd-ca")
	check(t, err)
	dir := t.TempDir()
	files := func(name string) transport.TLSInfo {
		base := filepath.Join(dir, name)
		check(t, ca.IssueFiles(base, name))
		return transport.TLSInfo{CertFile: base + ".crt", KeyFile: base + ".key", TrustedCAFile: base + "-ca.crt", ClientCertAuth: true}
	}
	endpoint := startPlainEtcd(t, 0, func(config *embed.Config) {
		config.ListenClientUrls[0].Scheme, config.ClientTLSInfo = "https", files("etcd")
	})
	as := func(user transport.TLSInfo) site {
		return local(t, "--etcd-servers="+endpoint, "--etcd-cafile="+user.TrustedCAFile, "--etcd-certfile="+user.CertFile, "--etcd-keyfile="+user.KeyFile)
	}
	rootFiles := files("root")
	root, confined := as(rootFiles), as(files("strata"))
	ctx := t.Context()
	client, err := etcd.Dial(ctx, storagebackend.TransportConfig{
		ServerList: []string{endpoint}, CertFile: rootFiles.CertFile, KeyFile: rootFiles.KeyFile, TrustedCAFile: rootFiles.TrustedCAFile,
	}, layout.DefaultPrefix)
	check(t, err)
	defer func() { _ = client.Close() }()
	must := func(_ any, err error) { check(t, err) }
	for _, name := range []string{"root", "strata"} {
		must(client.UserAddWithOptions(ctx, name, "", &clientv3.UserAddOptions{NoPassword: true}))
		must(client.RoleAdd(ctx, name))
		must(client.UserGrantRole(ctx, name, name))
	}
	must(client.RoleGrantPermission(ctx, "strata", "/registry/", clientv3.GetPrefixRangeEnd("/registry/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(client.AuthEnable(ctx))

	confined.everyCommand()
	running := confined.serve()
	same(t, "lines on compaction", strings.Count(running.Log(), "will not compact etcd"), 1)
	confined.run("snapshot", "-").exits(0, "holds only the records and objects of "+resource, "only to a user with the root role")
	confined.run("snapshot", "-", "--whole-etcd").exits(1, "root role", "leave out --whole-etcd")
	want, from := running.view(v1), root.backUp()

	restored := server{Server: servertest.New(t, pooltest.API()), t: t}
	local(t).run("restore", strings.TrimPrefix(from, "--from="), "--data-dir", restored.DataDir).exits(0)
	restored.Restart()
	same(t, "the restored pools", restored.view(v1), want)
	if strings.Contains(restored.Log(), "compact") {
		t.Errorf("a server that may compact says:\n%s", restored.Log())
	}
}

func TestLogNamesAFailedReadinessCheck(t *testing.T) {
	t.Parallel()
	member := servertest.StartEtcd(t)
	running := local(t, member.Flag()).serve()
	same(t, "lines while it starts", strings.Count(running.Log(), "Not ready"), 0)
	member.Stop()
	defer member.Start()
	for range 2 {
		servertest.Eventually(t, func() error {
			if code, _ := running.Do(servertest.Request{Method: http.MethodGet, Path: "/readyz"}); code != http.StatusInternalServerError {
				return fmt.Errorf("/readyz says %d", code)
			}
			return nil
		})
	}
	same(t, "lines that name the check", strings.Count(running.Log(), `"Not ready" check="etcd" reason="etcd does not answer`), 1)
}
