package recovery

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/rewrite"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/quarantine"
	"github.com/strata/strata/internal/support/printable"
)

// plan is what to do about one key. Its Change is made only if count is set.
type plan struct {
	rewrite.Change
	// count is the number in the Result that the change adds to.
	count   *int
	differs bool
	skipped string
	// anotherObject means that the key's object has another UID. Watchers must
	// see it deleted before the snapshot's is added.
	anotherObject bool
	// unreadable is the value in etcd, if it cannot be read here.
	unreadable *etcd.Value
	owners     []owner
}

// plan compares a key's value in the snapshot with that in etcd. Either may be nil.
func (r *recovery) plan(ctx context.Context, p *part, key string, saved, current *mvccpb.KeyValue) plan {
	next := plan{Change: rewrite.Change{Key: key, Revision: current.GetModRevision()}}
	if saved == nil {
		if current != nil && current.CreateRevision <= p.startedAt {
			next.count = &p.Deleted
		}
		return next
	}
	wanted := p.saved.Read(ctx, saved)
	var now etcd.Value
	if current != nil {
		if wanted.Err == nil && bytes.Equal(current.Value, saved.Value) {
			return next
		}
		now = p.Read(ctx, current)
	}

	count, edited := &p.Replaced, false
	switch {
	case wanted.Err != nil && current != nil && now.Err == nil && !r.Overwrite:
		next.differs = true
		return next
	case wanted.Err != nil:
		next.skipped = "unreadable in the snapshot: " + wanted.Err.Error()
		return next
	case current == nil:
		count = &p.Created
	case now.Unconvertible() && !r.Overwrite:
		next.skipped = "it is intact, and needs a build that can convert it (" + now.Err.Error() + "); --overwrite replaces it"
		return next
	case now.Err != nil:
		next.unreadable = &now
	case same(p.Kind, now, wanted):
		return next
	case !r.Overwrite:
		next.differs = true
		return next
	default:
		next.anotherObject = now.Hub.GetUID() != wanted.Hub.GetUID()
		generation := now.Hub.GetGeneration()
		// A controller acts on a changed spec only if its generation is new.
		if !next.anotherObject && !p.Kind.SameSpec(now.Hub, wanted.Hub) {
			generation++
		}
		if edited = generation > wanted.Hub.GetGeneration(); edited {
			wanted.Hub.SetGeneration(generation)
		}
	}
	var err error
	if next.Value, err = p.Encode(ctx, wanted, edited); err != nil {
		next.skipped = printable.String(err.Error())
	} else {
		next.count, next.owners = count, r.ownersOf(wanted)
	}
	return next
}

// same reports whether the object in etcd is the snapshot's. Its generation may be higher, as an earlier recovery leaves it.
func same(k *kind.Kind, now, wanted etcd.Value) bool {
	if len(now.UnknownFields)+len(wanted.UnknownFields) > 0 {
		return bytes.Equal(now.JSON, wanted.JSON)
	}
	a, b := meta.AsPartialObjectMetadata(now.Hub).ObjectMeta, meta.AsPartialObjectMetadata(wanted.Hub).ObjectMeta
	b.Generation = max(a.Generation, b.Generation)
	return equality.Semantic.DeepEqual(a, b) && k.SameContent(now.Hub, wanted.Hub)
}

// keepUnreadable protects a value that this build cannot read and is about to replace. A value that
// a live server reads is left alone, and a value that another key or build might read is copied to quarantine.
func (r *recovery) keepUnreadable(ctx context.Context, p *part, next *plan, current *mvccpb.KeyValue) error {
	v := *next.unreadable
	reader, err := quarantine.ReaderOf(ctx, r.live, p.Writer.Resource, v)
	switch {
	case err != nil:
		return err
	case reader != "":
		next.count, next.skipped = nil, "it is unreadable here ("+v.Err.Error()+"), but the server "+printable.String(reader)+" has what it takes: use that server's build and keys"
	case r.DryRun || (!v.Encrypted() && !json.Valid(current.Value)):
	default:
		if err := quarantine.Copy(ctx, r.live, current); errors.Is(err, quarantine.ErrTaken) {
			next.count, next.skipped = nil, err.Error()
		} else if err != nil {
			return err
		} else {
			p.Warnings = append(p.Warnings, etcd.NewFinding(v.Key, "the value that it had is now in quarantine ("+v.Err.Error()+")"))
		}
	}
	return nil
}
