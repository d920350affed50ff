package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/kind/crdfiles"
)

// trial is one run of the operations against one peer.
type trial struct {
	settings
	*peer
	connections []client
	// reader has its rights from a role.
	reader *rest.Config
	// states is what the server should hold.
	states []state
	// keyPrefix comes before each name in etcd. There is a template for each shape.
	keyPrefix string
	templates []template
	// neighborCRDs are the others that strata webhook serves.
	neighborCRDs []crdfiles.Definition
	// bareMiB is what kube-apiserver held before anything was installed.
	bareMiB float64
	// loads counts the calls of someObjects.
	loads int
	// listBuffer spares the latency of a list the growing of a buffer.
	listBuffer []byte

	// figure is that of the current operation.
	figure *figure
	report *report
}

// withTrial starts a peer with no objects, and removes it after use.
func withTrial(ctx context.Context, s settings, of peerType, use func(*trial) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s with %d objects: %w", of.name, s.objects, err)
		}
	}()
	if err := ctx.Err(); err != nil {
		return err
	}
	t := &trial{settings: s, states: make([]state, s.objects)}
	if t.peer, err = startHost(ctx, s, of); err != nil {
		return err
	}
	defer func() {
		t.host.Stop()
		_ = os.RemoveAll(t.host.Dir)
	}()
	if t.bareMiB, err = residentMiB(t.host.APIServer); err != nil {
		return err
	}
	if of.server == strataServer {
		err = t.installStrata(ctx, s)
	} else {
		err = t.installCRD(ctx)
	}
	if err != nil {
		return err
	}
	if t.reader, err = t.addReader(ctx, s.subject); err != nil {
		return err
	}
	if t.connections, err = newClients(t.admin, s.clients); err != nil {
		return err
	}
	return use(t)
}

// measurePeer runs the chosen operations. After an error, the report has those that came before it.
func measurePeer(ctx context.Context, s settings, of peerType) (*report, error) {
	r := &report{figures: map[string]*figure{}}
	return r, withTrial(ctx, s, of, func(t *trial) error {
		t.report = r
		if err := t.plant(ctx, false); err != nil {
			return err
		}
		for _, op := range operations {
			if t.takesPart(op) {
				if err := t.run(ctx, op); err != nil {
					return fmt.Errorf("%s: %w", op.name, err)
				}
			}
		}
		if err := t.readMemory(ctx); err != nil {
			return err
		}
		return t.saveProfile(ctx, "heap", "heap?gc=1")
	})
}

func (t *trial) takesPart(op operation) bool {
	if op.name == startOperation {
		return true
	}
	return t.wants(op.name) && (t.only == nil || slices.Contains(t.only, op.name)) && (op.applies == nil || op.applies(t))
}

func (t *trial) run(ctx context.Context, op operation) error {
	f := &figure{}
	t.figure = f
	var profile errgroup.Group
	if op.name != startOperation {
		profile.Go(func() error { return t.saveProfile(ctx, op.name, "profile?seconds=8") })
	}
	for range max(1, op.rounds*t.rounds) {
		if err := op.run(t, ctx); err != nil {
			return err
		}
	}
	log.Printf("%-15s %-11s %8.2f CPU ms = etcd %.2f + Kubernetes %.2f + webhook or Strata %.2f; median latency %.1f ms", t.name, op.name,
		f.cpuEach(), f.each(f.cpu[etcdRole]), f.each(f.cpu[hostRole]+f.cpu[crdServerRole]), f.each(f.cpu[extensionRole]), f.percentile(50))
	t.report.figures[op.name] = f
	return profile.Wait()
}

func (t *trial) readMemory(ctx context.Context) (err error) {
	if err := t.useNeighbors(ctx); err != nil {
		return err
	}
	var resident [roles]float64
	for role, process := range t.processes() {
		if resident[role], err = residentMiB(process); err != nil {
			return err
		}
	}
	r := t.report
	r.objects, r.extensionMiB = len(t.states), resident[extensionRole]
	r.addedMiB = resident[hostRole] - t.bareMiB + resident[crdServerRole] + resident[extensionRole]
	if t.extension != nil {
		r.peakMiB, err = statusMiB(t.extension.PID(), "VmHWM")
	}
	return err
}

func (t *trial) saveProfile(ctx context.Context, name, source string) error {
	if t.profiles == "" || !t.direct {
		return nil
	}
	profile, err := t.send(ctx, call{path: "/debug/pprof/" + source})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(t.profiles, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(t.profiles, fmt.Sprintf("%s-%d-%s.pprof", t.name, t.objects, name)), profile, 0o644)
}

func (t *trial) send(ctx context.Context, request call) ([]byte, error) {
	return t.connections[0].send(ctx, request)
}
