//go:build e2e

package e2e

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/servertest/ports"
	"github.com/strata/strata/test/cluster"
)

// TestTheShippedDeployment applies the default manifests, and runs their pods'
// own commands from the image that "make image" writes.
func TestTheShippedDeployment(t *testing.T) {
	c := privateCluster(t)
	ctx, k := t.Context(), kubectl{t, c.Kubectl(), ""}
	node := &node{t: t, cluster: c, image: unpackImage(t)}
	manifests, err := cluster.Run(ctx, "", node.image.find(t, "strata"), "manifests", "--image=strata:dev")
	check(t, err)
	k.withStdin(manifests).run("apply", "--warnings-as-errors", "--filename=-")
	k.run("diff", "--kustomize="+filepath.Join(cluster.Root(), "artifacts", "deploy"))

	deployment, err := c.Client.AppsV1().Deployments("strata-system").Get(ctx, "strata", metav1.GetOptions{})
	check(t, err)
	etcdSet, err := c.Client.AppsV1().StatefulSets("strata-system").Get(ctx, "strata-etcd", metav1.GetOptions{})
	check(t, err)
	serverPod, etcdPod := deployment.Spec.Template.Spec, podOf(etcdSet)
	for _, spec := range []corev1.PodSpec{serverPod, etcdPod} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod"}, Spec: *spec.DeepCopy()}
		_, err := c.Client.CoreV1().Pods("strata-system").Create(ctx, pod, dryRun)
		check(t, err)
		pod.Spec.SecurityContext = nil
		_, err = c.Client.CoreV1().Pods("strata-system").Create(ctx, pod, dryRun)
		check(t, failsWith(err, `violates PodSecurity "restricted`))
	}

	node.etcdPort, err = ports.Free()
	check(t, err)
	node.serverPort, err = ports.Free()
	check(t, err)
	check(t, c.PointAtLoopback(ctx, "strata-system", "strata"))
	node.dir = t.TempDir()
	startEtcd := func() *cluster.Process {
		etcd := node.start(etcdPod)
		check(t, etcd.WaitFor(ctx, func(context.Context) error {
			conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", node.etcdPort))
			if err != nil {
				return err
			}
			return conn.Close()
		}))
		return etcd
	}
	etcd := startEtcd()
	server := node.start(serverPod)
	pools := poolClient(c.Config, metav1.NamespaceDefault)
	create := func(name string) {
		check(t, server.WaitFor(ctx, func(ctx context.Context) error {
			_, err := pools.Create(ctx, newPool(name), dryRun)
			return err
		}))
		_, err := pools.Create(ctx, newPool(name), metav1.CreateOptions{})
		check(t, err)
	}
	create("before")
	checkEtcdIsClosed(t, node.etcdPort, filepath.Join(node.dir, "etc", "strata", "etcd"))

	check(t, etcd.Stop())
	startEtcd()
	check(t, server.WaitFor(ctx, func(ctx context.Context) error {
		_, err := pools.Get(ctx, "before", metav1.GetOptions{})
		return err
	}))
	create("after")

	// As "kubectl exec deploy/strata -- strata storage status" does, with no flag but the format.
	var status struct{ Resources []struct{ Objects int } }
	out, err := node.command(serverPod, "strata", "storage", "status", "--output=json").Output()
	check(t, err)
	check(t, json.Unmarshal(out, &status))
	wantEqual(t, "the number of stored objects", status.Resources[0].Objects, 2)

	// Applying the manifests again, as an upgrade does, must keep what the Secrets hold.
	k.namespace = "strata-system"
	secrets := k.run("get", "secrets", "--output=jsonpath={..data}")
	kubectl{t, c.Kubectl(), ""}.withStdin(manifests).run("apply", "--filename=-")
	if k.run("get", "secrets", "--output=jsonpath={..data}") != secrets {
		t.Error("the Secrets have changed")
	}
	if log := server.Log() + etcd.Log(); strings.Contains(log, "forbidden") {
		t.Errorf("the shipped roles are not enough:\n%s", log)
	}
}

func podOf(set *appsv1.StatefulSet) corev1.PodSpec {
	pod := set.Spec.Template.Spec
	for _, claim := range set.Spec.VolumeClaimTemplates {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
	}
	return pod
}

func checkEtcdIsClosed(t *testing.T, port int, credentials string) {
	t.Helper()
	etcdctl, err := cluster.Tool("etcdctl")
	check(t, err)
	other := filepath.Join(t.TempDir(), "other")
	ca, err := cluster.NewAuthority("CA for strata-etcd.strata-system.svc")
	check(t, err)
	check(t, ca.IssueFiles(other, "strata-etcd.strata-system.svc"))
	keys := func(scheme, timeout string, flags ...string) (string, error) {
		endpoint := fmt.Sprintf("--endpoints=%s://localhost:%d", scheme, port)
		return cluster.Run(t.Context(), "", etcdctl, append(flags, endpoint, "--command-timeout="+timeout, "--dial-timeout="+timeout, "get", "--prefix", "--keys-only", "/")...)
	}
	trust := "--cacert=" + credentials + "/ca.crt"
	out, err := keys("https", "1m", trust, "--cert="+credentials+"/tls.crt", "--key="+credentials+"/tls.key")
	check(t, err)
	wantText(t, out, "/registry/"+group+"/workerpools/default/before")
	for _, attempt := range [][]string{{"http"}, {"https", trust}, {"https", trust, "--cert=" + other + ".crt", "--key=" + other + ".key"}} {
		if out, err := keys(attempt[0], "2s", attempt[1:]...); err == nil {
			t.Errorf("with %q, etcd answered:\n%s", attempt, out)
		}
	}
}

// node does a kubelet's work on a pod's spec, but with plain processes: volumes
// are folders under dir, and Services are loopback ports.
type node struct {
	t                    *testing.T
	cluster              *testCluster
	image                image
	dir                  string
	etcdPort, serverPort int
	// renames are pairs of a text in the pod's spec and what stands for it here.
	renames []string
}

func (n *node) start(pod corev1.PodSpec) *cluster.Process {
	container := pod.Containers[0]
	kubeconfig, err := n.cluster.ServiceAccountKubeconfig(n.t.Context(), "strata-system", pod.ServiceAccountName)
	check(n.t, err)
	args := slices.DeleteFunc(slices.Concat(container.Command, container.Args), func(arg string) bool { return arg == "--in-cluster" })
	process, err := cluster.StartCommand(filepath.Join(n.t.TempDir(), "log"), n.command(pod, append(args, "--kubeconfig="+kubeconfig)...))
	check(n.t, err)
	n.t.Cleanup(process.Kill)
	return process
}

func (n *node) command(pod corev1.PodSpec, args ...string) *exec.Cmd {
	container := pod.Containers[0]
	local := []string{
		"0.0.0.0", "127.0.0.1",
		"strata-etcd.strata-system.svc:2379", fmt.Sprint("localhost:", n.etcdPort),
		"strata-system/strata-etcd:2379", fmt.Sprint("strata-system/strata-etcd:", n.etcdPort),
		"strata-system/strata", fmt.Sprint("strata-system/strata:", n.serverPort),
		"8443", fmt.Sprint(n.serverPort),
	}
	for _, mount := range container.VolumeMounts {
		if mount.MountPath != "/tmp" {
			local = append(local, "="+mount.MountPath, "="+n.dir+mount.MountPath)
			n.mount(pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })], n.dir+mount.MountPath)
		}
	}
	localize := strings.NewReplacer(slices.Concat(n.renames, local)...).Replace
	cmd := exec.Command(n.image.find(n.t, args[0]))
	for _, arg := range args[1:] {
		if !strings.HasPrefix(arg, "--kubeconfig=") {
			arg = localize(arg)
		}
		cmd.Args = append(cmd.Args, arg)
	}
	cmd.Env = slices.Clone(n.image.Config.Env)
	for _, variable := range container.Env {
		cmd.Env = append(cmd.Env, localize(variable.Name+"="+variable.Value))
	}
	return cmd
}

func (n *node) mount(volume corev1.Volume, dir string) {
	check(n.t, os.MkdirAll(dir, 0o700))
	if volume.Secret == nil {
		return
	}
	secret, err := n.cluster.Client.CoreV1().Secrets("strata-system").Get(n.t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
	check(n.t, err)
	for _, item := range volume.Secret.Items {
		check(n.t, os.WriteFile(filepath.Join(dir, item.Path), secret.Data[item.Key], 0o600))
	}
}

// image is an unpacked container image.
type image struct {
	Config struct {
		User            string
		Entrypoint, Env []string
	}
	root string
}

// find looks a program up on the image's PATH.
func (i image) find(t *testing.T, program string) string {
	dir, ok := strings.CutPrefix(i.Config.Env[0], "PATH=")
	if !ok {
		t.Fatalf("the image has no PATH: %q", i.Config.Env)
	}
	return filepath.Join(i.root, dir, program)
}

func unpackImage(t *testing.T) image {
	dist := t.TempDir()
	_, err := cluster.Run(t.Context(), "", "make", "-C", cluster.Root(), "image", "DIST="+dist)
	check(t, err)
	untar(t, strings.NewReader(readFile(t, filepath.Join(dist, "strata-image.tar"))), dist)
	var index []struct {
		Config           string
		RepoTags, Layers []string
	}
	check(t, json.Unmarshal([]byte(readFile(t, filepath.Join(dist, "manifest.json"))), &index))
	wantEqual(t, "the tag", index[0].RepoTags[0], "strata:dev")

	i := image{root: t.TempDir()}
	check(t, json.Unmarshal([]byte(readFile(t, filepath.Join(dist, index[0].Config))), &i))
	for _, name := range index[0].Layers {
		layer, err := gzip.NewReader(strings.NewReader(readFile(t, filepath.Join(dist, name))))
		check(t, err)
		untar(t, layer, i.root)
	}
	wantEqual(t, "the user", i.Config.User, "65532:65532")
	wantEqual(t, "the entry point", filepath.Join(i.root, i.Config.Entrypoint[0]), i.find(t, "strata"))
	wantText(t, readFile(t, filepath.Join(i.root, "etc/ssl/certs/ca-certificates.crt")), "BEGIN CERTIFICATE")
	binary, err := elf.NewFile(strings.NewReader(readFile(t, i.find(t, "strata"))))
	check(t, err)
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary is not static")
	}
	return i
}

func untar(t *testing.T, r io.Reader, dir string) {
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return
		}
		check(t, err)
		path := filepath.Join(dir, header.Name)
		if header.Typeflag == tar.TypeDir {
			check(t, os.MkdirAll(path, 0o755))
			continue
		}
		content, err := io.ReadAll(archive)
		check(t, err)
		check(t, os.WriteFile(path, content, header.FileInfo().Mode()))
	}
}
