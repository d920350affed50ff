//go:build e2e

package adopt

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/test/cluster"
)

// moment is a line that the command prints, or a phase that it records.
type moment struct{ line, phase string }

var (
	adoptMoments = []moment{
		{line: "Copying widgets"}, {line: "Pausing writes"}, {line: "Switching the APIServices"}, {phase: "switching"},
		{line: "Ending the watches"}, {line: "Resuming writes"}, {line: "Looking for late writes"},
	}
	undoMoments = []moment{{line: "Writing back widgets"}, {phase: "returning"}, {line: "Removing the APIServices"}, {phase: "releasing"}, {phase: "returned"}}
)

// TestKilledAtEachStep follows each kill once by the same command, and once by its opposite.
func TestKilledAtEachStep(t *testing.T) {
	f := newFixture(t, arrangement{ownEtcd: true})
	f.seed()
	c := f.startClients()
	c.startWatchers()
	f.startServers()
	before, definitions := f.snapshot(), f.definitions()

	adopted := false
	moveTo := func(toStrata bool) {
		t.Helper()
		f.adopt(fmt.Sprint("--undo=", !toStrata))
		if adopted = toStrata; f.servedByStrata() != toStrata {
			t.Fatal("the group is on the wrong side")
		}
		c.wantCaughtUp()
		f.wantObjects(before)
		f.wantDefinitions(definitions)
	}
	round := func(at moment, undo, finish bool) {
		if adopted != undo {
			moveTo(undo)
		}
		t.Logf("Killing --undo=%t at %v; finishing: %t", undo, at, finish)
		f.killAt(at, f.start(fmt.Sprint("--undo=", undo)))
		f.wantOneSideClosed()
		// The first round waits for the lock to expire, and the others need not.
		if at != adoptMoments[0] {
			_, err := f.etcd.Etcdctl(t.Context(), "del", "--prefix", f.journal()+"lock")
			f.check(err)
		}
		moveTo(undo != finish)
	}
	// In this order, most rounds begin on the side where the last one ended.
	for i, at := range adoptMoments {
		round(at, false, false)
		round(at, false, true)
		if i < len(undoMoments) {
			round(undoMoments[i], true, false)
			round(undoMoments[i], true, true)
		}
	}
	f.wantDependents(allDependents)
}

func (f *fixture) journal() string { return f.install.EtcdPrefix + "/_strata/" + group + "/adoption/" }

func (f *fixture) killAt(at moment, command *cluster.Process) {
	f.Helper()
	f.awaitMoment(at, command)
	command.Kill()
}

// awaitMoment looks more often than Eventually does, as some steps are short.
func (f *fixture) awaitMoment(at moment, command *cluster.Process) {
	f.Helper()
	reached := func() bool { return strings.Contains(command.Log(), at.line) }
	if at.phase != "" {
		etcdctl, err := cluster.Tool("etcdctl")
		f.check(err)
		records, err := f.StartProcess("records", etcdctl, "--endpoints="+f.etcd.URL, "watch", f.journal()+"state/record")
		f.check(err)
		defer records.Kill()
		reached = func() bool { return strings.Contains(records.Log(), `"phase":"`+at.phase+`"`) }
	}
	for !reached() {
		select {
		case <-command.Exited():
			f.Fatalf("the command ended before %v:\n%s", at, command.Log())
		case <-time.After(time.Millisecond):
		}
	}
}

// wantOneSideClosed writes to each server itself. If one takes it, the cluster must refuse writes to the CRDs.
func (f *fixture) wantOneSideClosed() {
	f.Helper()
	for _, server := range f.servers {
		config, err := server.DirectConfig(f.Context())
		f.check(err)
		// client-go would try a refused write again for ten seconds.
		ctx, cancel := context.WithTimeout(f.Context(), 900*time.Millisecond)
		_, err = widgetsAt(config, "v1").Patch(ctx, "shared", types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		cancel()
		if err != nil {
			continue
		}
		if !f.servedByStrata() {
			f.Fatal("a server takes writes while the CRDs serve")
		}
		f.kubectl("get", "validatingadmissionpolicybinding", "strata-adopt."+group)
	}
}

func TestTwoRunsAtOnce(t *testing.T) {
	f := newFixture(t, arrangement{})
	f.seed()
	c := f.startClients()
	c.startWatchers()
	f.startServers()
	before := f.snapshot()
	for _, undo := range []bool{false, true} {
		first, second := f.start(fmt.Sprint("--undo=", undo)), f.start(fmt.Sprint("--undo=", undo))
		<-first.Exited()
		<-second.Exited()
		f.check(first.Stop())
		f.check(second.Stop())
		f.wantText(first.Log()+second.Log(), "Waiting for another run")
		if f.servedByStrata() == undo {
			t.Fatal("the group is on the wrong side")
		}
		f.wantObjects(before)
		c.wantCaughtUp()
	}
}
