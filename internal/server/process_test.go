package server_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/servertest"
)

func TestBadStartEndsWithOneSentence(t *testing.T) {
	t.Parallel()
	binary := servertest.Binary(t)
	running := servertest.StartProcess(t, binary)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	_, silentPort, _ := net.SplitHostPort(listener.Addr().String())
	missing := filepath.Join(t.TempDir(), "missing")

	for name, c := range map[string]struct {
		flags   []string
		code    int
		phrases []string
	}{
		"unknown storage version": {[]string{"--storage-version", "workerpools=v2"}, 2, []string{`"v2"`, "v1, v1beta1, v1alpha1"}},
		"all versions off":        {[]string{"--runtime-config", "api/all=false"}, 2, []string{"every version", "leave at least one on"}},
		"port in use":             {[]string{"--secure-port", silentPort}, 1, []string{silentPort, "already in use", "--secure-port"}},
		"folder in use":           {[]string{"--data-dir", running.DataDir}, 1, []string{running.DataDir, "in use", "--data-dir"}},
		"folder is a file":        {[]string{"--data-dir", writeFile(t, "")}, 1, []string{"not a directory", "--data-dir"}},
		"etcd is not there":       {[]string{"--etcd-servers", "unix://" + missing}, 1, []string{"cannot reach etcd", missing, "--etcd-servers"}},
		"etcd says nothing":       {[]string{"--etcd-servers", "http://127.0.0.1:" + silentPort}, 1, []string{"no answer", "--etcd-servers"}},
		"certificate is missing":  {[]string{"--tls-cert-file", missing, "--tls-private-key-file", missing}, 1, []string{missing, "--tls-"}},
		"encryption is missing":   {[]string{"--encryption-provider-config", missing}, 1, []string{missing}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), servertest.WaitTimeout)
			defer cancel()
			cmd := exec.CommandContext(ctx, binary, append([]string{"serve", "--secure-port", "0", "--data-dir", t.TempDir()}, c.flags...)...)
			var stderr bytes.Buffer
			cmd.Stderr = &stderr
			stdout, _ := cmd.Output()
			if code := cmd.ProcessState.ExitCode(); code != c.code || len(stdout) > 0 || strings.Count(stderr.String(), "\n") != 1 {
				t.Errorf("got exit code %d, want %d and one line on stderr\nstdout: %s\nstderr: %s", code, c.code, stdout, &stderr)
			}
			mentions(t, stderr.String(), c.phrases...)
		})
	}
}

func TestSIGTERMDrainsWithWatchesOpen(t *testing.T) {
	t.Parallel()
	p := servertest.NewProcess(t, servertest.Binary(t))
	p.DataDir = filepath.Join(p.DataDir, "it's a $folder")
	p.Restart()
	exported, err := exec.Command("sh", "-c", p.Stdout()+`printf %s "$KUBECONFIG"`).Output()
	if err != nil || string(exported) != p.Kubeconfig {
		t.Errorf("a shell reads %q as %q: %v", p.Stdout(), exported, err)
	}

	client, err := rest.HTTPClientFor(p.Config)
	check(t, err)
	var watches []io.ReadCloser
	for _, version := range versions {
		response, err := client.Get(p.Config.Host + pools(version) + "?watch=true")
		check(t, err)
		watches = append(watches, response.Body)
	}
	p.Stop()
	for _, watch := range watches {
		if _, err := io.ReadAll(watch); err != nil {
			t.Errorf("a watch was cut off instead of ended: %v", err)
		}
		_ = watch.Close()
	}
	if lines := strings.Count(p.Log(), "\n"); lines > 8 {
		t.Errorf("an uneventful run logged %d lines:\n%s", lines, p.Log())
	}
}

func TestNoSecretReachesTheLog(t *testing.T) {
	t.Parallel()
	key := base64.StdEncoding.EncodeToString([]byte("a key of thirty-two secret bytes"))
	p := servertest.StartProcess(t, servertest.Binary(t), "-v=6", "--encryption-provider-config", encryptionConfig(t, key))
	expect(t, p.Server, create("pool", "private-image"), http.StatusCreated)
	stranger := rest.AnonymousClientConfig(p.Config)
	stranger.BearerToken = "private-token"
	servertest.Do(t, stranger, get("/apis"))
	p.Stop()

	mentions(t, p.Log(), pools("v1"))
	adminKey := strings.Split(string(p.Config.KeyData), "\n")[1]
	for _, secret := range []string{key, "secret bytes", "private-image", "private-token", "PRIVATE KEY", adminKey} {
		if strings.Contains(p.Log()+p.Stdout(), secret) {
			t.Errorf("the log has %q", secret)
		}
	}
}

func TestKilledServerKeepsEveryAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	p := servertest.StartProcess(t, servertest.Binary(t))
	client, err := rest.HTTPClientFor(p.Config)
	check(t, err)
	random := rand.New(rand.NewPCG(1, 1))
	var acknowledged []string
	for round := range 4 {
		names := make(chan string, 1000)
		go func() {
			defer close(names)
			for i := range cap(names) {
				name := fmt.Sprintf("pool-%d-%d", round, i)
				response, err := client.Post(p.Config.Host+pools("v1"), "application/json", strings.NewReader(create(name, "image").Body))
				if err != nil {
					return
				}
				_ = response.Body.Close()
				if response.StatusCode == http.StatusCreated {
					names <- `"` + name + `"`
				}
			}
		}()
		for range 1 + random.IntN(30) {
			acknowledged = append(acknowledged, <-names)
		}
		p.Kill()
		for name := range names {
			acknowledged = append(acknowledged, name)
		}
		p.Restart()
		expect(t, p.Server, get(pools("v1")), http.StatusOK, acknowledged...)
	}
}

func TestFolderOpensAfterAKillDuringTheFirstStart(t *testing.T) {
	t.Parallel()
	for _, entry := range []string{"etcd.new", "etcd.new/member/snap/db", "etcd.new/member/wal", "etcd", "run/etcd.sock", "ca.pem"} {
		p := servertest.NewProcess(t, servertest.Binary(t))
		p.Launch()
		// The kubeconfig comes last, and ends the wait if a short-lived entry was missed.
		for deadline := time.Now().Add(servertest.WaitTimeout); !exists(p.DataDir, entry) && !exists(p.DataDir, "kubeconfig"); time.Sleep(200 * time.Microsecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s never appeared:\n%s", entry, p.Log())
			}
		}
		p.Kill()
		p.Restart()
		expect(t, p.Server, create("pool", "image"), http.StatusCreated)
		p.Kill()
	}
}

func exists(dir, entry string) bool {
	_, err := os.Stat(filepath.Join(dir, entry))
	return err == nil
}
