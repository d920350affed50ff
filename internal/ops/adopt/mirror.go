package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/client-go/util/workqueue"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/rewrite"
)

const rewatchInterval = 200 * time.Millisecond

// mirror keeps a copy of one CRD's objects in Strata's etcd. After one list it
// follows a watch, so that what is left to do in the pause is the last moment's changes.
type mirror struct {
	*move
	crd    *crd
	writer *rewrite.Writer
	// written has the revision of each key in Strata's etcd.
	written map[string]int64
	// copiedUpTo is the cluster's revision as of the last flush.
	copiedUpTo int64

	// isLastWatch is set once a new watch could lead to Strata. watchEnded is closed when the last one has ended.
	isLastWatch atomic.Bool
	watchEnded  chan struct{}

	mu sync.Mutex
	// pending has the newest form of each changed object, which lacks JSON if it is gone.
	pending    map[crdobjects.ID]crdobjects.Object
	seenUpTo   int64
	lastChange time.Time
	// watching is set while a watch is open. Only then does a lack of events show that nobody writes.
	watching bool
	err      error
}

func (m *move) newMirror(ctx context.Context, c *crd) (*mirror, error) {
	writer, err := rewrite.NewWriter(ctx, *m.Live, m.kindOf(c), rewrite.Options{})
	if err == nil && writer.Target.Version == "" {
		writer.Target.Version = writer.Kind.StorageVersion
	}
	return &mirror{move: m, crd: c, writer: writer, written: map[string]int64{}, pending: map[crdobjects.ID]crdobjects.Object{}, watchEnded: make(chan struct{})}, err
}

// start copies every object, and watches for changes until ctx ends.
func (r *mirror) start(ctx context.Context) error {
	r.Step("Copying " + r.crd.Name)
	return r.host.EachPage(ctx, crdobjects.List{CRD: r.crd, Version: crdobjects.ReadVersion(r.crd)}, func(page crdobjects.Page) error {
		if r.copiedUpTo == 0 {
			r.copiedUpTo, r.seenUpTo = page.Revision, page.Revision
			go r.follow(ctx)
		}
		err := r.store(ctx, page.Objects, r.copiedUpTo)
		r.Progress(page.Seen, page.Total)
		return err
	})
}

// follow opens one watch after another, until the last has ended or the cluster no longer has the changes.
func (r *mirror) follow(ctx context.Context) {
	defer close(r.watchEnded)
	_ = wait.PollUntilContextCancel(ctx, rewatchInterval, true, func(ctx context.Context) (bool, error) {
		if r.isLastWatch.Load() {
			return true, nil
		}
		err := r.watch(ctx)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.err = fmt.Errorf("the cluster has dropped changes to %s that were yet to be copied: %w", r.crd.Name, err)
			return true, nil
		}
		return r.isLastWatch.Load(), nil
	})
}

func (r *mirror) watch(ctx context.Context) error {
	const day = 24 * 60 * 60
	stream, err := r.host.Request(http.MethodGet, r.crd, crdobjects.ReadVersion(r.crd), crdobjects.ID{}).Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", strconv.FormatInt(r.seenUpTo, 10)).Param("timeoutSeconds", strconv.Itoa(day)).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	r.setWatching(true)
	defer r.setWatching(false)
	for decoder := json.NewDecoder(stream); ; {
		var event struct {
			Type   watch.EventType   `json:"type"`
			Object crdobjects.Object `json:"object"`
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		if event.Type == watch.Error {
			var status metav1.Status
			return errors.Join(json.Unmarshal(event.Object.JSON, &status), &apierrors.StatusError{ErrStatus: status})
		}
		if event.Type == watch.Deleted {
			event.Object.JSON = nil
		}
		r.mu.Lock()
		if r.seenUpTo = event.Object.Revision; event.Type != watch.Bookmark {
			r.pending[event.Object.ID], r.lastChange = event.Object, time.Now()
		}
		r.mu.Unlock()
	}
}

func (r *mirror) setWatching(open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watching, r.lastChange = open, time.Now()
}

// flush stores the changes seen so far. It returns their number, and when the last one may have come.
func (r *mirror) flush(ctx context.Context) (int, time.Time, error) {
	r.mu.Lock()
	if !r.watching {
		r.lastChange = time.Now()
	}
	changed, upTo, at, err := slices.Collect(maps.Values(r.pending)), r.seenUpTo, r.lastChange, r.err
	clear(r.pending)
	r.mu.Unlock()
	if err == nil && len(changed) > 0 {
		err = r.store(ctx, changed, upTo)
	}
	if err == nil {
		r.copiedUpTo = upTo
		r.report.resource(r.crd.Name).Objects = len(r.written)
	}
	return len(changed), at, err
}

func (r *mirror) progress() adoption.Copy {
	return adoption.Copy{UID: r.crd.UID, Revision: r.copiedUpTo}
}

// store writes objects that the cluster had by a revision.
func (r *mirror) store(ctx context.Context, objects []crdobjects.Object, asOf int64) error {
	changes, errs := make([]*rewrite.Change, len(objects)), make([]error, len(objects))
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(objects), func(i int) {
		changes[i], errs[i] = r.change(ctx, objects[i])
	})
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	if err := errors.Join(ctx.Err(), r.advanceRevision(ctx, asOf)); err != nil {
		return err
	}
	for _, change := range changes {
		change.Revision = r.written[change.Key]
	}
	if err := r.writer.Write(ctx, changes, func([]*rewrite.Change) {}); err != nil {
		return err
	}
	for i, change := range changes {
		switch {
		case change.Refused != "":
			return cannotAdopt(r.crd, objects[i], errors.New(change.Refused))
		case change.WrittenAt == 0:
			return fmt.Errorf("something else has written the key %q in etcd during the copy", change.Key)
		case change.Value == "":
			delete(r.written, change.Key)
		default:
			r.written[change.Key] = change.WrittenAt
		}
	}
	return nil
}

// change returns the write that stores an object, or deletes one that is gone.
func (r *mirror) change(ctx context.Context, o crdobjects.Object) (*rewrite.Change, error) {
	change := &rewrite.Change{Key: r.writer.Objects + o.ID.String()}
	if o.JSON == nil {
		return change, nil
	}
	k := r.writer.Kind
	hub, err := toHub(o, k)
	if err != nil {
		return nil, cannotAdopt(r.crd, o, err)
	}
	// It may have changed since it was compared, and must not lose a field unseen.
	if !r.AcceptDifferences {
		if lost, err := o.DifferencesFrom(k, hub); err != nil {
			return nil, cannotAdopt(r.crd, o, err)
		} else if len(lost) > 0 {
			return nil, cannotAdopt(r.crd, o, fmt.Errorf("it has changed, and now differs at %s", lost[0].Path))
		}
	}
	plain, err := r.writer.Format.Encode(hub, r.writer.Target.Version)
	if err != nil {
		return nil, cannotAdopt(r.crd, o, err)
	}
	sealed, err := r.writer.Keyring.TransformToStorage(ctx, plain, value.DefaultContext(change.Key))
	change.Value = string(sealed)
	return change, err
}
