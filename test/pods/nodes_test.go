//go:build pods

package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/test/cluster"
)

// volumesPerNode is enough for every test, as no volume is used twice.
const volumesPerNode = 40

const storageClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
`

const volume = `---
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s-%d}
spec:
  storageClassName: local
  capacity: {storage: 32Gi}
  accessModes: [ReadWriteOnce]
  local: {path: %q}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[1]s]}]
`

// node is a running node.sh.
type node struct {
	number  int
	process *cluster.Process
}

func (n *node) name() string { return fmt.Sprint("node", n.number) }

func (n *node) home() string { return filepath.Join(host.Dir, n.name()) }

func startNodes(ctx context.Context) error {
	if _, err := packImage(ctx, filepath.Join(host.Dir, "bin", "helper"), helperImage); err != nil {
		return err
	}
	storage := storageClass
	for number := 1; number <= 3; number++ {
		n := &node{number: number}
		nodes = append(nodes, n)
		for i := range volumesPerNode {
			folder := filepath.Join(n.home(), "volumes", fmt.Sprint(i))
			if err := os.MkdirAll(folder, 0o755); err != nil {
				return err
			}
			storage += fmt.Sprintf(volume, n.name(), i, folder)
		}
		if err := n.boot(ctx); err != nil {
			return err
		}
	}
	if _, err := host.Kubectl().WithStdin(storage).Run(ctx, "create", "--filename=-"); err != nil {
		return err
	}
	for _, n := range nodes {
		if err := n.process.WaitFor(ctx, n.ready); err != nil {
			return err
		}
	}
	return nil
}

// boot returns once the node's container runtime answers.
func (n *node) boot(ctx context.Context) (err error) {
	n.process, err = host.StartProcess(n.name(), script("node.sh"), fmt.Sprint(n.number), n.home(), host.Kubeconfig, filepath.Join(host.Dir, "host-ca.crt"), tarballOf(helperImage))
	if err != nil {
		return err
	}
	return n.process.WaitFor(ctx, func(context.Context) error {
		if !strings.Contains(n.process.Log(), "The container runtime is up.") {
			return errors.New("its container runtime is not up")
		}
		return nil
	})
}

func (n *node) ready(ctx context.Context) error {
	object, err := host.Client.CoreV1().Nodes().Get(ctx, n.name(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(object.Status.Conditions, isReady) || len(object.Spec.Taints) > 0 {
		return fmt.Errorf("%s has the conditions %v and the taints %v", n.name(), object.Status.Conditions, object.Spec.Taints)
	}
	return nil
}

// cutPower unplugs the node first, so that no peer hears of its end.
func (n *node) cutPower(ctx context.Context) error {
	_, err := cluster.Run(ctx, "", "ip", "link", "set", n.name(), "down")
	n.process.Kill()
	return err
}

// images runs "ctr images" on the node.
func (n *node) images(ctx context.Context, args ...string) error {
	enter := []string{"--target", fmt.Sprint(n.process.PID()), "--mount", fmt.Sprintf("--pid=/proc/%d/ns/pid_for_children", n.process.PID())}
	_, err := cluster.Run(ctx, "", "nsenter", slices.Concat(enter, []string{"ctr", "--namespace=k8s.io", "images"}, args)...)
	return err
}

func tarballOf(tag string) string { return filepath.Join(host.Dir, filepath.Base(tag)+".tar") }

// packImage does what "make image" does with the binary that it has built.
func packImage(ctx context.Context, binary, tag string) (tarball string, err error) {
	_, err = cluster.Run(ctx, "", "image", "-binary", binary, "-tag", tag, "-output", tarballOf(tag))
	return tarballOf(tag), err
}

// loadImage puts an image on every node, under its own tag and any others.
func loadImage(ctx context.Context, tarball, tag string, moreTags ...string) error {
	for _, n := range nodes {
		if err := n.images(ctx, "import", tarball); err != nil {
			return err
		}
		if len(moreTags) == 0 {
			continue
		}
		if err := n.images(ctx, append([]string{"tag", tag}, moreTags...)...); err != nil {
			return err
		}
	}
	return nil
}
