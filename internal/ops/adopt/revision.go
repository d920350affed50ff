package adopt

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/strata/strata/internal/etcd"
)

// A resourceVersion is a revision of etcd, and Strata's own etcd may be behind the
// cluster's. If it is only a little behind, it could reach a client's last resourceVersion
// before that client switches over, and the client's watch would then miss changes. So it is
// moved past the cluster's, which takes one write for each revision. From far behind that is
// too slow, and needless: the client's resourceVersion is plainly in the future, and it lists again.
const (
	maxRevisionGap  = 200_000
	revisionWriters = 128
)

// etcds returns each etcd that holds objects of the group.
func (m *move) etcds() (clients []*clientv3.Client) {
	for _, k := range m.kinds {
		if client := m.Live.For(k).Client; !slices.Contains(clients, client) {
			clients = append(clients, client)
		}
	}
	return clients
}

// planRevisions decides for each etcd whether to follow the cluster's revisions, and catches up if so.
func (m *move) planRevisions(ctx context.Context) error {
	theirs, err := m.host.revision(ctx)
	m.following = nil
	for _, client := range m.etcds() {
		if err == nil {
			err = m.planRevisionsOf(ctx, client, theirs)
		}
	}
	return err
}

func (m *move) planRevisionsOf(ctx context.Context, client *clientv3.Client, theirs int64) error {
	ours, err := etcd.Revision(ctx, client, m.Live.Prefix)
	if err != nil {
		return err
	}
	// The copy itself takes one revision for each object.
	limit := int64(maxRevisionGap)
	for _, resource := range m.report.Resources {
		limit += int64(resource.Objects)
	}
	if theirs-ours > limit {
		m.note("resourceVersions start again at about %d, from the cluster's %d: restart any client that compares them as numbers", ours, theirs)
		return nil
	}
	m.following = append(m.following, client)
	if theirs > ours {
		m.Step(fmt.Sprintf("Moving etcd from revision %d past the cluster's, %d", ours, theirs))
	}
	const stride = 2000
	for reached := ours; reached < theirs; {
		reached = min(reached+stride, theirs)
		if err := m.advanceRevisionIn(ctx, client, reached); err != nil {
			return err
		}
		m.Progress(int(reached-ours), int(theirs-ours))
	}
	return nil
}

// advanceRevision makes the next write to each of Strata's etcds get a revision above one of the cluster's.
func (m *move) advanceRevision(ctx context.Context, theirs int64) error {
	for _, client := range m.following {
		if err := m.advanceRevisionIn(ctx, client, theirs); err != nil {
			return err
		}
	}
	return nil
}

func (m *move) advanceRevisionIn(ctx context.Context, client *clientv3.Client, theirs int64) error {
	ours, err := etcd.Revision(ctx, client, m.Live.Prefix)
	if err != nil || ours >= theirs {
		return err
	}
	var left atomic.Int64
	left.Store(theirs - ours)
	writers, writing := errgroup.WithContext(ctx)
	for range revisionWriters {
		writers.Go(func() (err error) {
			for err == nil && left.Add(-1) >= 0 {
				err = etcd.Do(writing, client, clientv3.OpPut(m.Live.Prefix.RevisionCounter(), ""))
			}
			return err
		})
	}
	if err = writers.Wait(); err == nil {
		_, err = client.Delete(ctx, m.Live.Prefix.RevisionCounter())
	}
	if err != nil {
		return fmt.Errorf("writing to etcd: %w", err)
	}
	return nil
}
