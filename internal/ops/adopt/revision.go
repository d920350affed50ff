package adopt

import (
	"context"
	"fmt"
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

// planRevisions decides whether to follow the cluster's revisions, and catches up if so.
func (m *move) planRevisions(ctx context.Context) error {
	theirs, err := m.host.revision(ctx)
	if err != nil {
		return err
	}
	ours, err := m.revision(ctx)
	if err != nil {
		return err
	}
	// The copy itself takes one revision for each object.
	limit := int64(maxRevisionGap)
	for _, resource := range m.report.Resources {
		limit += int64(resource.Objects)
	}
	if m.followsRevisions = theirs-ours <= limit; !m.followsRevisions {
		m.note("resourceVersions start again at about %d, from the cluster's %d: restart any client that compares them as numbers", ours, theirs)
		return nil
	}
	if theirs > ours {
		m.Step(fmt.Sprintf("Moving etcd from revision %d past the cluster's, %d", ours, theirs))
	}
	const stride = 2000
	for reached := ours; reached < theirs; {
		reached = min(reached+stride, theirs)
		if err := m.advanceRevision(ctx, reached); err != nil {
			return err
		}
		m.Progress(int(reached-ours), int(theirs-ours))
	}
	return nil
}

func (m *move) revision(ctx context.Context) (int64, error) {
	response, err := etcd.Retry(ctx, func(ctx context.Context) (*clientv3.GetResponse, error) {
		return m.Live.Client.Get(ctx, m.Live.Prefix.RevisionCounter())
	})
	if err != nil {
		return 0, fmt.Errorf("reading from etcd: %w", err)
	}
	return response.Header.Revision, nil
}

// advanceRevision makes the next write to Strata's etcd get a revision above one of the cluster's.
func (m *move) advanceRevision(ctx context.Context, theirs int64) error {
	if !m.followsRevisions {
		return nil
	}
	ours, err := m.revision(ctx)
	if err != nil || ours >= theirs {
		return err
	}
	var left atomic.Int64
	left.Store(theirs - ours)
	writers, writing := errgroup.WithContext(ctx)
	for range revisionWriters {
		writers.Go(func() (err error) {
			for err == nil && left.Add(-1) >= 0 {
				_, err = etcd.Retry(writing, func(ctx context.Context) (*clientv3.PutResponse, error) {
					return m.Live.Client.Put(ctx, m.Live.Prefix.RevisionCounter(), "")
				})
			}
			return err
		})
	}
	if err = writers.Wait(); err == nil {
		_, err = m.Live.Client.Delete(ctx, m.Live.Prefix.RevisionCounter())
	}
	if err != nil {
		return fmt.Errorf("writing to etcd: %w", err)
	}
	return nil
}
