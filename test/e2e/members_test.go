//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/servertest/ports"
	"github.com/strata/strata/test/cluster"
)

// TestThreeEtcdMembers takes the bundled etcd from one member to three, and then
// does to it what it is meant to survive.
func TestThreeEtcdMembers(t *testing.T) {
	m := newMembers(t)
	ctx := t.Context()
	m.start(0, "--alone", "--data-quota=16Mi")
	m.awaitReady(0)
	client := m.connect()
	_, err := m.install.Start(ctx, "--etcd-cafile="+m.credential("ca.crt"), "--etcd-certfile="+m.credential("tls.crt"), "--etcd-keyfile="+m.credential("tls.key"))
	check(t, err)
	load := startLoad(t, poolClient(m.Config, metav1.NamespaceDefault))
	load.advance("with one member")
	m.checkClosedToOthers()

	// From here on no member is given the quota, which each must keep or learn from the others.
	m.start(1)
	m.start(2)
	m.awaitReady(1, 2)
	check(t, m.running[0].Stop())
	m.start(0)
	m.awaitReady(0)
	load.advance("with three members")

	// The leader is the worst to lose, and the first member is the one that could start afresh.
	lost := m.leader(client)
	m.running[lost].Kill()
	load.advance("without the leader")
	// A member that is told to stop stays for as long as the quorum needs it.
	needed := (lost + 1) % 3
	check(t, m.running[needed].Signal(syscall.SIGTERM))
	m.awaitLog(needed, "the quorum needs this one")
	load.advance("with a quorum that needs the member which is stopping")
	m.start(lost)
	m.awaitReady(lost)
	eventually(t, func(context.Context) error {
		select {
		case <-m.running[needed].Exited():
			return nil
		default:
			return errors.New("the member that was told to stop still runs")
		}
	})
	m.start(needed)
	m.awaitReady(needed)

	m.running[0].Kill()
	stale := filepath.Join(m.dir, "stale")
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

	// A member without data must not take the silence of another for emptiness.
	m.running[0].Kill()
	m.running[2].Kill()
	check(t, os.Rename(m.volume(0), stale))
	m.start(0)
	m.awaitLog(0, "must answer first")
	m.running[0].Kill()
	check(t, errors.Join(os.RemoveAll(m.volume(0)), os.Rename(stale, m.volume(0))))
	for i := range 3 {
		m.start(i)
	}
	m.awaitReady(0, 1, 2)
	m.checkSameData(client)
	for _, port := range []int{m.peerPort, m.statePort} {
		checkNeedsCertificate(t, port)
	}

	m.fillAndEmpty(client)
	_, err = pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_NOSPACE, MemberID: m.status(client, 1).Header.MemberId})
	check(t, err)
	m.awaitLog(1, "Cleared a NOSPACE alarm")
	m.checkTurns()
}

// members runs the bundled etcd's members as processes, each on a loopback address of its own.
type members struct {
	*testCluster
	t                               *testing.T
	dir                             string
	running                         [3]*cluster.Process
	clientPort, peerPort, statePort int
}

func newMembers(t *testing.T) *members {
	m := &members{testCluster: privateCluster(t), t: t, dir: t.TempDir()}
	var err error
	for _, port := range []*int{&m.clientPort, &m.peerPort, &m.statePort} {
		*port, err = ports.Free()
		check(t, err)
	}
	urls := fmt.Sprintf("https://%s,https://%s,https://%s", m.address(0), m.address(1), m.address(2))
	m.install, err = m.Install(t.Context(), cluster.InstallOptions{Binary: strata, EtcdURL: urls})
	check(t, err)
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

func (m *members) address(i int) string { return fmt.Sprint(memberIP(i), ":", m.clientPort) }

func (m *members) volume(i int) string { return filepath.Join(m.dir, fmt.Sprint("volume-", i)) }

func (m *members) credential(name string) string { return filepath.Join(m.dir, name) }

func (m *members) start(i int, flags ...string) {
	cmd := exec.Command(strata, append([]string{
		"etcd", "--kubeconfig=" + m.Kubeconfig, fmt.Sprint("--service=strata-system/strata-etcd:", m.clientPort),
		"--data-dir=" + m.volume(i), "--bind-address=" + memberIP(i),
		"--member=" + memberIP(i), fmt.Sprintf("--members=%s,%s,%s", memberIP(0), memberIP(1), memberIP(2)),
		fmt.Sprint("--peer-port=", m.peerPort), fmt.Sprint("--state-port=", m.statePort),
	}, flags...)...)
	// A member that is killed leaves its temporary files behind.
	cmd.Env = append(os.Environ(), "TMPDIR="+m.dir)
	m.running[i] = cluster.Background(m.t, cmd)
}

// awaitReady is the pods' readiness probe.
func (m *members) awaitReady(which ...int) {
	m.t.Helper()
	for _, i := range which {
		check(m.t, m.running[i].WaitFor(m.t.Context(), cluster.Listens(m.address(i))))
	}
}

func (m *members) awaitLog(i int, text string) {
	m.t.Helper()
	check(m.t, m.running[i].WaitForLog(m.t.Context(), text))
}

// connect saves the certificate from the members' Secret, and returns a client that holds it.
func (m *members) connect() *clientv3.Client {
	secret, err := m.Client.CoreV1().Secrets("strata-system").Get(m.t.Context(), "strata-etcd", metav1.GetOptions{})
	check(m.t, err)
	for name, content := range secret.Data {
		check(m.t, os.WriteFile(m.credential(name), content, 0o600))
	}
	config, err := transport.TLSInfo{TrustedCAFile: m.credential("ca.crt"), CertFile: m.credential("tls.crt"), KeyFile: m.credential("tls.key")}.ClientConfig()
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

// checkClosedToOthers shows that etcdctl gets in only with the certificate from the Secret.
func (m *members) checkClosedToOthers() {
	t := m.t
	etcdctl, err := cluster.Tool("etcdctl")
	check(t, err)
	other := filepath.Join(t.TempDir(), "other")
	ca, err := cluster.NewAuthority("CA for strata-etcd.strata-system.svc")
	check(t, err)
	check(t, ca.IssueFiles(other, "strata-etcd.strata-system.svc"))
	keys := func(scheme, timeout string, flags ...string) (string, error) {
		endpoint := fmt.Sprintf("--endpoints=%s://%s", scheme, m.address(0))
		return cluster.Run(t.Context(), "", etcdctl, append(flags, endpoint, "--command-timeout="+timeout, "--dial-timeout="+timeout, "get", "--prefix", "--keys-only", "/")...)
	}
	trust := "--cacert=" + m.credential("ca.crt")
	out, err := keys("https", "1m", trust, "--cert="+m.credential("tls.crt"), "--key="+m.credential("tls.key"))
	check(t, err)
	wantText(t, out, group+"/workerpools/default/load-")
	for _, attempt := range [][]string{{"http"}, {"https", trust}, {"https", trust, "--cert=" + other + ".crt", "--key=" + other + ".key"}} {
		if out, err := keys(attempt[0], "2s", attempt[1:]...); err == nil {
			t.Errorf("with %q, etcd answered:\n%s", attempt, out)
		}
	}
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
