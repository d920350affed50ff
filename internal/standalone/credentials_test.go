package standalone

import (
	"bytes"
	"crypto/x509"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/support/pki"
)

var identity = Identity{Name: "test", URL: "https://127.0.0.1:1", Hosts: []string{"127.0.0.1"}}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *embedded.Folder {
	folder := must(embedded.Open(dir))(t)
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

// handshake checks both certificates as TLS would at a time.
func handshake(t *testing.T, server *Credentials, kubeconfig *clientcmdapi.Config, now time.Time) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(kubeconfig.Clusters["test"].CertificateAuthorityData)
	serving := must(pki.Parse(server.CurrentCertKeyContent()))(t)
	must(serving.Cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: "127.0.0.1", CurrentTime: now}))(t)

	user := kubeconfig.AuthInfos["test"]
	options, _ := server.VerifyOptions()
	options.CurrentTime = now
	must(must(pki.Parse(user.ClientCertificateData, user.ClientKeyData))(t).Cert.Verify(options))(t)
}

type countingListener int

func (l *countingListener) Enqueue() { *l++ }

func TestCertificatesRenewAndAMonthOldKubeconfigAlwaysWorks(t *testing.T) {
	folder := open(t, t.TempDir())
	credentials := must(LoadCredentials(folder, identity))(t)
	var renewals countingListener
	credentials.AddListener(&renewals)
	const years = 25
	for month := range 12 * years {
		now := time.Now().AddDate(0, month+1, 0)
		old := must(clientcmd.LoadFromFile(KubeconfigPath(folder)))(t)
		check(t, credentials.renew(now))
		handshake(t, credentials, old, now)
	}
	if renewals < years || renewals > 3*years {
		t.Errorf("the server was told of %d renewals in %d years", renewals, years)
	}
}

func TestFolderOpensAfterItsCertificatesExpired(t *testing.T) {
	folder := open(t, t.TempDir())
	check(t, (&Credentials{folder: folder, identity: identity}).renew(time.Now().AddDate(-11, 0, 0)))
	credentials := must(LoadCredentials(folder, identity))(t)
	handshake(t, credentials, must(clientcmd.LoadFromFile(KubeconfigPath(folder)))(t), time.Now())
}

func TestKubeconfigKeepsWhatAUserSet(t *testing.T) {
	folder := open(t, t.TempDir())
	must(LoadCredentials(folder, identity))(t)
	config := must(clientcmd.LoadFromFile(KubeconfigPath(folder)))(t)
	config.Contexts["test"].Namespace = "mine"
	check(t, clientcmd.WriteToFile(*config, KubeconfigPath(folder)))
	before := must(os.ReadFile(KubeconfigPath(folder)))(t)

	elsewhere := identity
	elsewhere.URL = "https://127.0.0.1:2"
	must(LoadCredentials(folder, elsewhere))(t)
	want := bytes.Replace(before, []byte(identity.URL), []byte(elsewhere.URL), 1)
	if !bytes.Equal(must(os.ReadFile(KubeconfigPath(folder)))(t), want) {
		t.Error("more than the address has changed")
	}
}

func TestDamagedFilesHaveAWayOut(t *testing.T) {
	folder := open(t, t.TempDir())
	must(LoadCredentials(folder, identity))(t)
	check(t, os.WriteFile(folder.Path(authorityFile), []byte("garbage"), 0o600))
	if _, err := LoadCredentials(folder, identity); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Fatalf("got %v", err)
	}
	for _, damage := range []func() error{
		func() error { return os.Remove(folder.Path(authorityFile)) },
		func() error { return os.WriteFile(KubeconfigPath(folder), []byte("{garbage"), 0o600) },
		func() error { return os.Remove(KubeconfigPath(folder)) },
	} {
		check(t, damage())
		credentials := must(LoadCredentials(folder, identity))(t)
		handshake(t, credentials, must(clientcmd.LoadFromFile(KubeconfigPath(folder)))(t), time.Now())
	}
}
