//go:build pods

package pods

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/strata/strata/test/cluster"
)

// controlPlaneIP is the address that isolate.sh gives the test's own process.
const controlPlaneIP = "10.240.0.254"

// The images on every node. The two of this build differ only in their tags, which is enough for a rollout.
const (
	image       = "localhost/strata:v1"
	nextImage   = "localhost/strata:v2"
	helperImage = "localhost/helper:test"
)

var (
	dist        = flag.String("dist", "", "the folder to which 'make image' has written "+image)
	lastRelease = flag.String("last-release", "", "the commit to upgrade from, whose binary hack/install-tools.sh has built")
	clients     = flag.Int("clients", 2, "how many clients write at once")
	maxPause    = flag.Duration("max-pause", writeTimeout, "the longest that an upgrade or a drain may hold writes up")
)

// The tests share one cluster, and run one after another.
var (
	host  *cluster.Host
	nodes []*node
)

func TestMain(m *testing.M) {
	flag.Parse()
	if os.Getenv("STRATA_PODS_ISOLATED") == "" {
		fmt.Fprintln(os.Stderr, "These tests change the network that they run in. Run them with 'make e2e-pods', which isolates them.")
		os.Exit(1)
	}
	dir, err := os.MkdirTemp("", "strata-pods-")
	if err == nil {
		err = run(m, dir)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe logs are in %s\n", err, dir)
		os.Exit(1)
	}
	_ = os.RemoveAll(dir)
}

func run(m *testing.M, dir string) error {
	ctx, began := context.Background(), time.Now()
	kubectl, err := cluster.Tool("kubectl")
	if err != nil {
		return err
	}
	// The tests' commands are those of the docs, which call strata, kubectl and helm by name.
	bin := filepath.Join(dir, "bin")
	if err := os.Setenv("PATH", strings.Join([]string{filepath.Join(*dist, "linux"), bin, filepath.Dir(kubectl), os.Getenv("PATH")}, ":")); err != nil {
		return err
	}
	if err := errors.Join(
		cluster.Build(ctx, "test/pods/helper", filepath.Join(bin, "helper")),
		cluster.Build(ctx, "artifacts/image", filepath.Join(bin, "image")),
		os.Symlink(filepath.Join(filepath.Dir(kubectl), "helm4"), filepath.Join(bin, "helm")),
	); err != nil {
		return err
	}
	built := time.Now()
	if host, err = cluster.Start(ctx, controlPlaneOptions(dir)); err != nil {
		return err
	}
	defer host.Stop()
	if err := startAddOns(); err != nil {
		return err
	}
	if err := startNodes(ctx); err != nil {
		return err
	}
	if err := loadImage(ctx, filepath.Join(*dist, "strata-image.tar"), image, nextImage); err != nil {
		return err
	}
	fmt.Printf("Building took %.0f s, and starting three nodes %.0f s\n", built.Sub(began).Seconds(), time.Since(built).Seconds())
	if m.Run() != 0 {
		return errors.New("some tests failed")
	}
	return nil
}

func controlPlaneOptions(dir string) cluster.Options {
	serving := filepath.Join(dir, "host")
	return cluster.Options{
		Dir:      dir,
		Address:  controlPlaneIP,
		EtcdArgs: []string{"--unsafe-no-fsync"},
		APIServerArgs: []string{
			"--endpoint-reconciler-type=lease",
			"--kubelet-preferred-address-types=InternalIP",
			"--kubelet-client-certificate=" + filepath.Join(dir, "admin.crt"),
			"--kubelet-client-key=" + filepath.Join(dir, "admin.key"),
		},
		ControllerManager:     true,
		ControllerManagerArgs: []string{"--controllers=*", "--root-ca-file=" + serving + "-ca.crt"},
	}
}

// startAddOns runs the scheduler and cluster DNS, and a kube-proxy through which kube-apiserver reaches Services.
func startAddOns() error {
	corefile := filepath.Join(host.Dir, "Corefile")
	zone := fmt.Sprintf("cluster.local {\n bind %s\n kubernetes {\n  kubeconfig %s test\n }\n}\n", controlPlaneIP, host.Kubeconfig)
	if err := os.WriteFile(corefile, []byte(zone), 0o600); err != nil {
		return err
	}
	_, dnsErr := host.StartProcess("coredns", "coredns", "-conf", corefile)
	_, schedulerErr := host.StartProcess("kube-scheduler", "kube-scheduler", "--kubeconfig="+host.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	_, proxyErr := host.StartProcess("kube-proxy", script("proxy.sh"), host.Kubeconfig, "node1")
	return errors.Join(dnsErr, schedulerErr, proxyErr)
}

func script(name string) string { return filepath.Join(cluster.Root(), "test", "pods", name) }
