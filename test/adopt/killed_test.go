//go:build e2e

package adopt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/servertest"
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

func TestKilledAtEachStep(t *testing.T) {
	t.Parallel()
	startScenario(t, arrangement{ownEtcd: true}).killAtEachStep(true)
}

func TestMishapKilledAndFollowedTheOtherWay(t *testing.T) {
	t.Parallel()
	c := startScenario(t, arrangement{twoAPIServers: true})
	c.killAtEachStep(false)
	c.adopt()
	c.twoRunsAtOnce("--undo=true")
}

// killAtEachStep follows the kills in turn by the same command, which finishes,
// and by its opposite, which goes back.
func (c *clients) killAtEachStep(finishFirst bool) {
	c.startServers()
	before, definitions := c.snapshot(), c.definitions()
	adopted := false
	moveTo := func(toStrata bool) {
		c.Helper()
		c.adopt(fmt.Sprint("--undo=", !toStrata))
		if adopted = toStrata; c.servedByStrata() != toStrata {
			c.Fatal("the group is on the wrong side")
		}
		c.wantCaughtUp()
		c.wantObjects(before)
		if toStrata {
			c.wantDefinitions(hidden(definitions))
		} else {
			c.wantDefinitions(definitions)
		}
	}

	// Each round kills the command that leads away from the side where the last one ended.
	moments, rounds := map[bool][]moment{false: adoptMoments, true: undoMoments}, map[bool]int{}
	for rounds[false] < len(adoptMoments) || rounds[true] < len(undoMoments) {
		undo := adopted
		round := rounds[undo]
		if round == len(moments[undo]) {
			moveTo(!adopted)
			continue
		}
		rounds[undo]++
		at, finish := moments[undo][round], (round%2 == 0) == finishFirst
		c.Logf("Killing --undo=%t at %v; finishing: %t", undo, at, finish)
		c.startUntil(at, fmt.Sprint("--undo=", undo)).Kill()
		c.wantOneSideClosed()
		// The first round waits for the lock to expire, and the others need not.
		if at != adoptMoments[0] {
			c.etcdctl("del", "--prefix", c.journal()+"lock")
		}
		moveTo(undo != finish)
	}
	c.wantDependents(allDependents)
}

// startUntil runs the command in the background, and returns at a moment of it.
func (f *fixture) startUntil(at moment, args ...string) *cluster.Process {
	f.Helper()
	var command *cluster.Process
	reached := func() bool { return strings.Contains(command.Log(), at.line) }
	if at.phase != "" {
		etcd, key := servertest.Connect(f, f.etcd.URL), f.journal()+"state/record"
		now, err := etcd.Get(f.Context(), key)
		f.check(err)
		ctx, cancel := context.WithCancel(f.Context())
		defer cancel()
		records := etcd.Watch(ctx, key, clientv3.WithRev(now.Header.Revision+1))
		var seen atomic.Bool
		go func() {
			for change := range records {
				if slices.ContainsFunc(change.Events, func(e *clientv3.Event) bool { return strings.Contains(string(e.Kv.Value), `"phase":"`+at.phase+`"`) }) {
					seen.Store(true)
				}
			}
		}()
		reached = seen.Load
	}
	command = f.start(args...)
	// Some steps are shorter than Eventually's interval.
	for !reached() {
		select {
		case <-command.Exited():
			// On a busy machine it can outrun the test.
			if err := command.Stop(); err != nil {
				f.Fatalf("the command failed before %v: %v\n%s", at, err, command.Log())
			}
			f.eventually(func(context.Context) error {
				if !reached() {
					return fmt.Errorf("the command ended without %v:\n%s", at, command.Log())
				}
				return nil
			})
		case <-time.After(5 * time.Millisecond):
		}
	}
	return command
}

// wantOneSideClosed writes to each server itself. If one takes it, the cluster must refuse writes to the CRDs.
func (f *fixture) wantOneSideClosed() {
	f.Helper()
	for _, server := range f.servers {
		config, err := server.DirectConfig(f.Context())
		f.check(err)
		client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
		f.check(err)
		err = client.Patch(types.MergePatchType).AbsPath("/apis", group, "v1/namespaces/default/widgets/shared").MaxRetries(0).Body([]byte("{}")).Do(f.Context()).Error()
		if err != nil {
			f.wantText(err.Error(), "'strata adopt "+group+"'")
			continue
		}
		if !f.servedByStrata() {
			f.Fatal("a server takes writes while the CRDs serve")
		}
		f.kubectl("get", "validatingadmissionpolicybinding", "strata-adopt."+group)
	}
}

// twoRunsAtOnce takes the group to the other side.
func (c *clients) twoRunsAtOnce(direction string) {
	before, adopted := c.snapshot(), c.servedByStrata()
	for _, command := range []*cluster.Process{c.start(direction), c.start(direction)} {
		<-command.Exited()
		if err := command.Stop(); err != nil {
			c.Fatalf("%v\n%s", err, command.Log())
		}
	}
	if c.servedByStrata() == adopted {
		c.Fatal("the group is on the wrong side")
	}
	c.wantObjects(before)
	c.wantCaughtUp()
}
