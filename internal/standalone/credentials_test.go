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
)

var identity = Identity{Name: "test", URL: "https://127.0.0.1:1", Hosts: []string{"127.0.0.1"}}

// handshake checks both certificates as TLS would at a time.
func handshake(t *testing.T, server *Credentials, kubeconfig *clientcmdapi.Config, now time.Time) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(kubeconfig.Clusters["test"].CertificateAuthorityData)
	serving := must(parseKeyPair(server.CurrentCertKeyContent()))(t)
	must(serving.cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: "127.0.0.1", CurrentTime: now}))(t)

	user := kubeconfig.AuthInfos["test"]
	options, _ := server.VerifyOptions()
	options.CurrentTime = now
	must(must(parseKeyPair(user.ClientCertificateData, user.ClientKeyData))(t).cert.Verify(options))(t)
}

type countingListener int

func (l *countingListener) Enqueue() { *l++ }

func TestCertificatesRenewAndAMonthOldKubeconfigAlwaysWorks(t *testing.T) {
	folder := open(t, t.TempDir())
	credentials := must(folder.Credentials(identity))(t)
	var renewals countingListener
	credentials.AddListener(&renewals)
	const years = 25
	for month := range 12 * years {
		now := time.Now().AddDate(0, month+1, 0)
		old := must(clientcmd.LoadFromFile(folder.KubeconfigPath()))(t)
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
	credentials := must(folder.Credentials(identity))(t)
	handshake(t, credentials, must(clientcmd.LoadFromFile(folder.KubeconfigPath()))(t), time.Now())
}

func TestKubeconfigKeepsWhatAUserSet(t *testing.T) {
	folder := open(t, t.TempDir())
	must(folder.Credentials(identity))(t)
	config := must(clientcmd.LoadFromFile(folder.KubeconfigPath()))(t)
	config.Contexts["test"].Namespace = "mine"
	check(t, clientcmd.WriteToFile(*config, folder.KubeconfigPath()))
	before := must(os.ReadFile(folder.KubeconfigPath()))(t)

	elsewhere := identity
	elsewhere.URL = "https://127.0.0.1:2"
	must(folder.Credentials(elsewhere))(t)
	want := bytes.Replace(before, []byte(identity.URL), []byte(elsewhere.URL), 1)
	if !bytes.Equal(must(os.ReadFile(folder.KubeconfigPath()))(t), want) {
		t.Error("more than the address has changed")
	}
}

func TestDamagedFilesHaveAWayOut(t *testing.T) {
	folder := open(t, t.TempDir())
	must(folder.Credentials(identity))(t)
	check(t, os.WriteFile(folder.join(authorityFile), []byte("garbage"), 0o600))
	if _, err := folder.Credentials(identity); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Fatalf("got %v", err)
	}
	for _, damage := range []func() error{
		func() error { return os.Remove(folder.join(authorityFile)) },
		func() error { return os.WriteFile(folder.KubeconfigPath(), []byte("{garbage"), 0o600) },
		func() error { return os.Remove(folder.KubeconfigPath()) },
	} {
		check(t, damage())
		credentials := must(folder.Credentials(identity))(t)
		handshake(t, credentials, must(clientcmd.LoadFromFile(folder.KubeconfigPath()))(t), time.Now())
	}
}
