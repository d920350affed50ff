//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/test/cluster"
)

// strata is the path of the binary under test.
var strata string

// shared is a cluster with two replicas of Strata behind it. Tests use it in
// parallel, each in its own namespace, and must leave it working.
var shared *testCluster

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "strata-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if err := run(m, dir); err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe logs are in %s\n", err, dir)
		os.Exit(1)
	}
	_ = os.RemoveAll(dir)
}

func run(m *testing.M, dir string) error {
	ctx := context.Background()
	strata = filepath.Join(dir, "strata")
	if err := cluster.Build(ctx, "cmd/strata", strata); err != nil {
		return err
	}
	host, err := cluster.Start(ctx, cluster.Options{Dir: filepath.Join(dir, "shared")})
	if err != nil {
		return err
	}
	defer host.Stop()
	shared = &testCluster{Host: host}
	if err := startShared(ctx); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("some tests failed")
	}
	return nil
}

func startShared(ctx context.Context) (err error) {
	c := shared
	if c.install, err = c.Install(ctx, cluster.InstallOptions{Binary: strata, Replicated: true}); err != nil {
		return err
	}
	policy := filepath.Join(c.Dir, "audit-policy.yaml")
	if err := os.WriteFile(policy, []byte("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, verbs: [create]}]"), 0o600); err != nil {
		return err
	}
	began := time.Now()
	if err := c.startTogether(ctx, "--audit-policy-file="+policy, "--audit-log-path=-"); err != nil {
		return err
	}
	if _, err := poolClient(c.Config, metav1.NamespaceDefault).Create(ctx, newPool("first"), metav1.CreateOptions{}); err != nil {
		return err
	}
	fmt.Printf("Two replicas took a first write through the host %.1f s after their start\n", time.Since(began).Seconds())
	return c.StartControllerManager("--horizontal-pod-autoscaler-sync-period=2s")
}

// testCluster is a host and the Strata behind it.
type testCluster struct {
	*cluster.Host
	install *cluster.Installation
	servers []*cluster.Server
}

// privateCluster makes the test parallel, and starts a host for it to disrupt,
// with no controller manager and nothing behind it.
func privateCluster(t *testing.T) *testCluster {
	t.Parallel()
	host, err := cluster.Start(t.Context(), cluster.Options{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(host.Stop)
	return &testCluster{Host: host}
}

// startTogether starts two replicas at the same moment, in place of c.servers.
func (c *testCluster) startTogether(ctx context.Context, args ...string) error {
	c.servers = nil
	for range 2 {
		server, err := c.install.Launch(args...)
		if err != nil {
			return err
		}
		c.servers = append(c.servers, server)
	}
	return errors.Join(c.servers[0].WaitReady(ctx), c.servers[1].WaitReady(ctx))
}

// serverLogs returns what the replicas have printed, which includes any audit events.
func (c *testCluster) serverLogs() string {
	var all strings.Builder
	for _, server := range c.servers {
		all.WriteString(server.Log())
	}
	return all.String()
}

// checkNothingForbidden fails if the shipped roles were ever too few for a replica.
func (c *testCluster) checkNothingForbidden(t *testing.T) {
	t.Helper()
	for line := range strings.Lines(c.serverLogs()) {
		if isAuditEvent := strings.HasPrefix(line, "{"); !isAuditEvent && strings.Contains(strings.ToLower(line), "forbidden") {
			t.Errorf("a server logged: %s", line)
			return
		}
	}
}

func (c *testCluster) newNamespace(t *testing.T) string {
	t.Helper()
	namespace, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	check(t, err)
	return namespace.Name
}

// inSharedCluster makes the test parallel, and returns a namespace for it and
// the administrator's kubectl in that namespace.
func inSharedCluster(t *testing.T) (namespace string, k kubectl) {
	t.Parallel()
	t.Cleanup(func() { shared.checkNothingForbidden(t) })
	namespace = shared.newNamespace(t)
	return namespace, kubectl{t, shared.Kubectl(), namespace}
}
