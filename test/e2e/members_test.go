//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/servertest/ports"
	"github.com/strata/strata/internal/storage/embedded"
	"github.com/strata/strata/test/cluster"
)

// TestThreeEtcdMembers takes an installation from one member to three, as
// docs/cluster.md says, and then does to it what it is meant to survive.
func TestThreeEtcdMembers(t *testing.T) {
	m := newMembers(t)
	ctx := t.Context()
	m.apply("--etcd-replicas=1")
	lonePod := m.etcdPod
	m.start(0)
	m.awaitReady(0)
	server := m.nodes[0].start(m.serverPod)
	load := startLoad(t, poolClient(m.Config, metav1.NamespaceDefault))
	load.advance("with one member")

	m.apply("--etcd-replicas=3", "--snapshot-every=1h")
	m.start(1)
	m.start(2)
	m.awaitLog(2, "delete its pod")
	check(t, m.running[0].Stop())
	m.start(0)
	m.awaitReady(0, 1, 2)
	check(t, server.Stop())
	server = m.nodes[0].start(m.serverPod)
	load.advance("with three members")
	client := m.connect()

	// The leader is the worst to lose, and the first member is the one that could start afresh.
	lost := m.leader(client)
	m.running[lost].Kill()
	load.advance("without the leader")
	m.start(lost)
	m.awaitReady(lost)

	m.running[0].Kill()
	stale := m.nodes[0].dir + "/stale"
	check(t, os.Rename(m.volume(0), stale))
	load.advance("without the first member")
	m.start(0)
	m.awaitReady(0)

	// The volume that was replaced comes back.
	m.running[0].Kill()
	check(t, errors.Join(os.RemoveAll(m.volume(0)), os.Rename(stale, m.volume(0))))
	m.start(0)
	m.awaitLog(0, "no longer a member")
	m.awaitReady(0)
	m.running[1].Kill()
	load.advance("with a quorum that needs the member which rejoined")
	load.stopAndCheck()
	m.recoverFromScheduledSnapshot()

	// A member without data must not take the silence of another for emptiness.
	m.running[0].Kill()
	m.running[2].Kill()
	check(t, os.Rename(m.volume(0), stale))
	m.start(0)
	m.awaitLog(0, "must answer first")
	m.running[0].Kill()
	check(t, errors.Join(os.RemoveAll(m.volume(0)), os.Rename(stale, m.volume(0))))
	// An upgrade that forgets --etcd-replicas says so.
	m.running[0] = m.nodes[0].start(lonePod)
	<-m.running[0].Exited()
	wantText(t, m.running[0].Log(), "--etcd-replicas 3")
	for i := range 3 {
		m.start(i)
	}
	m.awaitReady(0, 1, 2)
	m.checkSameData(client)
	for _, port := range []int{m.peerPort, m.statePort} {
		checkNeedsCertificate(t, port)
	}

	m.fillAndEmpty(client)
	_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: m.status(client, 1).Header.MemberId})
	check(t, err)
	m.awaitLog(1, "Cleared a NOSPACE alarm")
	m.checkTurns()
	if log := server.Log() + m.running[0].Log(); strings.Contains(log, "forbidden") {
		t.Errorf("the shipped roles are not enough:\n%s", log)
	}
}

// members runs the bundled etcd's pods, each on a loopback address of its own.
type members struct {
	*testCluster
	t                   *testing.T
	nodes               [3]*node
	running             [3]*cluster.Process
	peerPort, statePort int
	serverPod, etcdPod  corev1.PodSpec
}

func newMembers(t *testing.T) *members {
	m := &members{testCluster: privateCluster(t), t: t}
	var free [4]int
	for i := range free {
		var err error
		free[i], err = ports.Free()
		check(t, err)
	}
	m.peerPort, m.statePort = free[2], free[3]
	for i := range m.nodes {
		n := &node{t: t, cluster: m.testCluster, dir: t.TempDir(), etcdPort: free[0], serverPort: free[1], image: image{root: filepath.Dir(strata)}}
		n.image.Config.Env = []string{"PATH=/", "TMPDIR=" + n.dir}
		n.renames = []string{"0.0.0.0", memberIP(i), "$(POD_NAME).strata-system.svc", memberIP(i), "=2380", fmt.Sprint("=", m.peerPort), "=2381", fmt.Sprint("=", m.statePort)}
		for j := range m.nodes {
			host := fmt.Sprintf("strata-etcd-%d.strata-system.svc", j)
			n.renames = append(n.renames, host+":2379", fmt.Sprint(memberIP(j), ":", n.etcdPort), host, memberIP(j))
		}
		m.nodes[i] = n
	}
	t.Cleanup(func() {
		for i, process := range m.running {
			if t.Failed() && process != nil {
				t.Logf("member %d:\n%s", i, process.Log())
			}
		}
	})
	return m
}

func memberIP(i int) string { return fmt.Sprint("127.0.0.", i+1) }

func (m *members) address(i int) string { return fmt.Sprint(memberIP(i), ":", m.nodes[i].etcdPort) }

func (m *members) volume(i int) string { return m.nodes[i].dir + "/var/lib/strata" }

func (m *members) apply(flags ...string) {
	t, ctx := m.t, m.t.Context()
	manifests, err := cluster.Run(ctx, "", strata, append([]string{"manifests", "--image=strata:dev"}, flags...)...)
	check(t, err)
	kubectl{t, m.Kubectl(), ""}.withStdin(manifests).run("apply", "--warnings-as-errors", "--filename=-")
	check(t, m.PointAtLoopback(ctx, "strata-system", "strata"))
	deployment, err := m.Client.AppsV1().Deployments("strata-system").Get(ctx, "strata", metav1.GetOptions{})
	check(t, err)
	set, err := m.Client.AppsV1().StatefulSets("strata-system").Get(ctx, "strata-etcd", metav1.GetOptions{})
	check(t, err)
	m.serverPod, m.etcdPod = deployment.Spec.Template.Spec, podOf(set)
	m.etcdPod.Containers[0].Args = append(m.etcdPod.Containers[0].Args, "--data-quota=16Mi")
}

func (m *members) start(i int) { m.running[i] = m.nodes[i].start(m.etcdPod) }

// awaitReady is the pods' readiness probe.
func (m *members) awaitReady(which ...int) {
	m.t.Helper()
	for _, i := range which {
		check(m.t, m.running[i].WaitFor(m.t.Context(), func(context.Context) error {
			conn, err := net.Dial("tcp", m.address(i))
			if err != nil {
				return err
			}
			return conn.Close()
		}))
	}
}

func (m *members) awaitLog(i int, text string) {
	m.t.Helper()
	check(m.t, m.running[i].WaitFor(m.t.Context(), func(context.Context) error { return failsWith(errors.New(m.running[i].Log()), text) }))
}

func (m *members) connect() *clientv3.Client {
	dir := m.nodes[0].dir + "/etc/strata/etcd/"
	config, err := transport.TLSInfo{TrustedCAFile: dir + "ca.crt", CertFile: dir + "tls.crt", KeyFile: dir + "tls.key"}.ClientConfig()
	check(m.t, err)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{m.address(0), m.address(1), m.address(2)}, TLS: config, Logger: zap.NewNop()})
	check(m.t, err)
	m.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (m *members) status(client *clientv3.Client, i int) (status *clientv3.StatusResponse) {
	eventually(m.t, func(ctx context.Context) (err error) {
		status, err = client.Status(ctx, m.address(i))
		return err
	})
	return status
}

func (m *members) leader(client *clientv3.Client) int {
	for i := 0; ; i = (i + 1) % 3 {
		if status := m.status(client, i); status.Leader == status.Header.MemberId {
			return i
		}
	}
}

func (m *members) checkSameData(client *clientv3.Client) {
	eventually(m.t, func(ctx context.Context) error {
		list, err := client.MemberList(ctx)
		if err != nil || len(list.Members) != 3 || slices.ContainsFunc(list.Members, (*pb.Member).GetIsLearner) {
			return fmt.Errorf("want three voters, got %v: %w", list, err)
		}
		revision, hashes := m.status(client, 0).Header.Revision, sets.New[uint32]()
		for i := range 3 {
			hash, err := client.HashKV(ctx, m.address(i), revision)
			if err != nil {
				return err
			}
			hashes.Insert(hash.Hash)
		}
		if hashes.Len() != 1 {
			return errors.New("the members hold different data")
		}
		return nil
	})
}

func checkNeedsCertificate(t *testing.T, port int) {
	config, err := transport.TLSInfo{InsecureSkipVerify: true}.ClientConfig()
	check(t, err)
	conn, err := tls.Dial("tcp", fmt.Sprint(memberIP(0), ":", port), config)
	check(t, err)
	defer func() { _ = conn.Close() }()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Read(make([]byte, 1))
	check(t, failsWith(err, "certificate required"))
}

// recoverFromScheduledSnapshot runs the snapshot pod, and in it the command of docs/cluster.md.
func (m *members) recoverFromScheduledSnapshot() {
	t, n, pools := m.t, m.nodes[0], poolClient(m.Config, metav1.NamespaceDefault)
	deployment, err := m.Client.AppsV1().Deployments("strata-system").Get(t.Context(), "strata-snapshots", metav1.GetOptions{})
	check(t, err)
	pod := deployment.Spec.Template.Spec
	n.renames = append(n.renames, "/snapshots", n.dir+"/snapshots")
	saved, err := pools.Create(t.Context(), newPool("saved"), metav1.CreateOptions{})
	check(t, err)
	saver, err := cluster.StartCommand(filepath.Join(t.TempDir(), "log"), n.command(pod, slices.Concat(pod.Containers[0].Command, pod.Containers[0].Args)...))
	check(t, err)
	defer saver.Kill()
	check(t, saver.WaitFor(t.Context(), func(context.Context) error { return failsWith(errors.New(saver.Log()), "Saved a snapshot") }))
	check(t, pools.Delete(t.Context(), "saved", metav1.DeleteOptions{}))
	if out, err := n.command(pod, "strata", "storage", "recover", "--from", "/snapshots/latest.db").CombinedOutput(); err != nil {
		t.Fatalf("recover: %v\n%s", err, out)
	}
	back, err := pools.Get(t.Context(), "saved", metav1.GetOptions{})
	check(t, err)
	wantEqual(t, "the UID", back.UID, saved.UID)
}

// fillAndEmpty deletes an object with finalizers from a full etcd, and then makes room.
func (m *members) fillAndEmpty(client *clientv3.Client) {
	t, pools := m.t, poolClient(m.Config, metav1.NamespaceDefault)
	held := newPool("held")
	held.Finalizers = []string{"example.com/a", "example.com/b"}
	create := func(ctx context.Context, name string) error {
		held.Name = name
		_, err := pools.Create(ctx, held, metav1.CreateOptions{})
		return err
	}
	eventually(t, func(ctx context.Context) error { return create(ctx, "held") })
	// Written as for a deletion, it takes every member past its quota, where no defragmentation can help.
	for i := range 18 {
		eventually(t, func(ctx context.Context) error {
			_, err := client.Put(embedded.ForDeletion(ctx), fmt.Sprint("/filling/", i), strings.Repeat("x", 1<<20))
			return err
		})
	}
	eventually(t, func(ctx context.Context) error {
		return failsWith(create(ctx, fmt.Sprint("late-", time.Now().UnixNano())), "out of space")
	})
	check(t, pools.Delete(t.Context(), "held", metav1.DeleteOptions{}))
	for _, left := range []string{`["example.com/a"]`, `null`} {
		_, err := pools.Patch(t.Context(), "held", types.MergePatchType, []byte(`{"metadata":{"finalizers":`+left+`}}`), metav1.PatchOptions{})
		check(t, err)
	}
	check(t, isGone(pools.Get(t.Context(), "held", metav1.GetOptions{})))

	_, err := client.Delete(t.Context(), "/filling/", clientv3.WithPrefix())
	check(t, err)
	for i := range 3 {
		eventually(t, func(context.Context) error {
			if size := m.status(client, i).DbSize; size > 8<<20 {
				return fmt.Errorf("member %d still takes %d bytes", i, size)
			}
			return nil
		})
	}
	eventually(t, func(ctx context.Context) error { return create(ctx, "again") })
}

// checkTurns reads from the logs that no two members defragmented at once.
func (m *members) checkTurns() {
	var events []string
	for _, process := range m.running {
		events = append(events, regexp.MustCompile(`(?m)^I\d+ [\d:.]+ .*"(Finished d|D)efragmenting"`).FindAllString(process.Log(), -1)...)
	}
	slices.Sort(events)
	if len(events) < 6 {
		m.t.Errorf("not every member defragmented: %q", events)
	}
	for i, event := range events {
		if strings.Contains(event, "Finished") != (i%2 == 1) {
			m.t.Fatalf("two members defragmented at once:\n%s", strings.Join(events, "\n"))
		}
	}
}
