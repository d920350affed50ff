//go:build e2e

package adopt

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/strata/strata/test/cluster"
)

// TestMishapLostEtcd loses the record of a move: once while the CRDs are frozen,
// and once, with the whole of Strata's etcd, after the adoption.
func TestMishapLostEtcd(t *testing.T) {
	t.Parallel()
	f := newFixture(t, arrangement{ownEtcd: true})
	f.seed()
	// No writer runs, as a snapshot would lack its last writes.
	c := &clients{fixture: f}
	c.startWatchers()
	f.startServers()
	before, backup := f.snapshot(), filepath.Join(f.Dir, "backup.db")
	storage := func(args ...string) {
		t.Helper()
		_, err := cluster.Run(t.Context(), "", strata, f.storageLine(args...)...)
		f.check(err)
	}

	storage("snapshot", backup)
	command := f.startUntil(moment{line: "Pausing writes"}, "--settle-time=10m")
	f.eventually(func(ctx context.Context) error {
		_, err := f.Kubectl().Run(ctx, "get", "validatingadmissionpolicybinding", "strata-adopt."+group)
		return err
	})
	command.Kill()
	f.refused(f.storageLine("recover", "--from="+backup), "is moving between its CRDs and strata")
	f.refused(f.storageLine("migrate"), "is moving between its CRDs and strata")
	f.etcdctl("del", "--prefix", f.journal())
	f.etcdctl("del", "--prefix", f.install.EtcdPrefix+"/"+group)
	f.refused(f.commandLine(), "closed to writes by an earlier move")
	f.refused(f.commandLine("--undo"), "--force")
	f.adopt("--undo", "--force")

	f.adopt()
	storage("snapshot", backup)
	f.etcd.Kill()
	program, err := cluster.Tool("etcd")
	f.check(err)
	_, err = f.StartProcess("empty-etcd", program, "--data-dir="+filepath.Join(f.Dir, "empty"),
		"--listen-client-urls="+f.etcd.URL, "--advertise-client-urls="+f.etcd.URL, "--listen-peer-urls=http://127.0.0.1:0")
	f.check(err)
	for _, server := range f.servers {
		f.eventually(func(context.Context) error {
			if !strings.Contains(server.Log(), "This etcd is not the store that the cluster knows") {
				return errors.New("a server has not noticed the empty etcd")
			}
			return nil
		})
	}
	f.refused(f.commandLine(api, "--undo", "--force"), "not the store that the cluster knows")

	storage("recover", "--from="+backup)
	for _, server := range f.servers {
		f.check(server.WaitReady(t.Context()))
	}
	f.wantObjects(before)
	// The new etcd's revisions are below the one at which Strata took over.
	widgets, edits := widgetsAt(f.Config, "v1"), 0
	f.eventually(func(ctx context.Context) error {
		list, err := widgets.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		events, err := widgets.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
		if err != nil {
			return err
		}
		defer events.Stop()
		if edits++; edits > 100 {
			t.Fatal("watches are refused until the revisions have caught up")
		}
		f.kubectl("label", "widget", "counter", "--overwrite", fmt.Sprint("edit=", edits))
		if event := <-events.ResultChan(); event.Type != watch.Modified {
			return fmt.Errorf("a watch gets %v", event)
		}
		return nil
	})

	f.refused(f.commandLine("--undo"), "no record of the adoption")
	f.adopt("--undo", "--force")
	f.wantObjects(before)
	f.wantDependents(allDependents)
}
