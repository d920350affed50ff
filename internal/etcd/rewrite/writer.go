// Package rewrite changes stored objects straight in etcd, while servers take
// writes. It writes the form that the live servers agree on, and replaces only
// what has not changed since it was read.
package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"golang.org/x/time/rate"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
)

// Writer writes the objects of one resource.
type Writer struct {
	etcd.Resource
	// Target is the form to write. Its Version is empty if neither the caller
	// nor a live server has given one.
	Target liveservers.Target
	// versionMu lets Encode run beside Write, in which a server that joins may give Target its Version.
	versionMu sync.RWMutex

	// live has the client of the resource's etcd, and servers is the registry in that same etcd.
	live    etcd.Live
	servers *liveservers.Registry
	limiter *rate.Limiter
	room    room
	match   Match
	// agreedAt is the revision at which every server was last seen to agree,
	// and watched is whether there were any.
	agreedAt int64
	watched  bool
	// recorded is set once etcd has the encryption key and the definition that the written values name.
	recorded bool
}

// Options adjusts a Writer.
type Options struct {
	// Version is the version to write. It defaults to that of the live servers.
	Version string
	// Rate limits the objects written per second. Zero is no limit.
	Rate  float64
	Match Match
}

// NewWriter refuses unless every live server writes the same version and key.
func NewWriter(ctx context.Context, live etcd.Live, k *kind.Kind, options Options) (*Writer, error) {
	live = live.For(k)
	w := &Writer{
		Resource: live.Resource(k), live: live, servers: liveservers.New(live.Client, live.Prefix, []string{k.Group}),
		match: options.Match, limiter: rate.NewLimiter(rate.Inf, maxBatchLen), room: room{client: live.Client},
	}
	w.Target = liveservers.Target{Version: options.Version, Key: w.Keyring.WriteKey()}
	if options.Rate > 0 {
		w.limiter = rate.NewLimiter(rate.Limit(options.Rate), int(max(1, min(options.Rate/10, maxBatchLen))))
	}
	if w.servers.Full(ctx) {
		return nil, errors.New("etcd is full, so it takes no writes and may not know its servers: delete objects or raise its quota first")
	}
	if err := w.Agree(ctx); err != nil {
		return nil, err
	}
	// A live server has made this check itself, and writes the same key.
	if !w.watched {
		if err := w.checkStaysEncrypted(ctx); err != nil {
			return nil, err
		}
	}
	if w.Target.Version != "" && k.Version(w.Target.Version) == nil {
		return nil, fmt.Errorf("this build cannot write %s at %s: run the servers' own build", w.Name(), w.Target)
	}
	return w, nil
}

// checkStaysEncrypted refuses to write plain text for want of the resource's keys.
func (w *Writer) checkStaysEncrypted(ctx context.Context) error {
	if err := w.live.CheckKeysGiven(ctx, w.Resource); err != nil || w.Target.Key != encryption.Identity {
		return err
	}
	return etcd.EachKey(ctx, w.live.Source, w.Objects, func(kv *mvccpb.KeyValue) error { return w.CheckNoDowngrade(string(kv.Key), kv.Value) })
}

// Watched reports whether any server of the resource was live at the last check.
func (w *Writer) Watched() bool { return w.watched }

// Agree checks the target against the live servers, which give it its version if it has none.
func (w *Writer) Agree(ctx context.Context) error {
	var revision int64
	servers, err := etcd.Retry(ctx, func(ctx context.Context) (servers []liveservers.Server, err error) {
		servers, revision, err = w.servers.List(ctx)
		return servers, err
	})
	if err != nil {
		return err
	}
	theirs, err := liveservers.Agreed(servers, w.Name())
	if err != nil {
		return fmt.Errorf("%w; finish the rollout first (a server that was killed counts for up to %s)", err, liveservers.TTL)
	}
	if err := w.checkDefinitions(servers); err != nil {
		return err
	}
	if theirs != nil {
		if w.Target.Version == "" {
			w.versionMu.Lock()
			w.Target.Version = theirs.Version
			w.versionMu.Unlock()
		}
		if w.Target != *theirs {
			remedy := "give this command the servers' --encryption-provider-config"
			if w.Target.Version != theirs.Version {
				remedy = fmt.Sprintf("restart the servers with --storage-version %s=%s first, or give --to their version", w.live.Catalog.ShortestName(w.Kind), w.Target.Version)
			}
			return fmt.Errorf("this command writes %s at %s, but %s: %s", w.Name(), w.Target, liveservers.Writers(servers, w.Name()), remedy)
		}
	}
	w.agreedAt, w.watched = revision, theirs != nil
	return nil
}

// Encode returns a readable value as it is to be stored, at the target version
// or else at its own. edited says that its Hub no longer matches its JSON.
func (w *Writer) Encode(ctx context.Context, v etcd.Value, edited bool) (string, error) {
	w.versionMu.RLock()
	version := cmp.Or(w.Target.Version, v.Version)
	w.versionMu.RUnlock()
	// A change of key alone keeps the JSON as it is, unknown fields and all.
	plain := v.JSON
	if edited || v.Version != version || len(v.UnknownFields) == 0 && !w.Format.IsOwn(v.JSON) {
		var err error
		if plain, err = w.convert(v, version); err != nil {
			return "", err
		}
	}
	sealed, err := w.Keyring.TransformToStorage(ctx, plain, value.DefaultContext(v.Key))
	return string(sealed), err
}

func (w *Writer) convert(v etcd.Value, version string) ([]byte, error) {
	if len(v.UnknownFields) > 0 {
		return nil, fmt.Errorf("it has %s; use a build or files that have them, or migrate with --drop-unknown-fields", v.DescribeUnknown())
	}
	data, err := w.Format.Encode(v.Hub, version)
	if err != nil {
		return nil, fmt.Errorf("not convertible to %s: %w", version, err)
	}
	back, same, err := w.Format.ReadBack(data, v.Hub)
	if err != nil {
		return nil, fmt.Errorf("it would not read back from %s (%w): correct that value first", version, err)
	}
	if !same || !maps.Equal(back.Hub.GetAnnotations(), v.Hub.GetAnnotations()) || !maps.Equal(back.Hub.GetLabels(), v.Hub.GetLabels()) {
		return nil, fmt.Errorf("it would not read back the same from %s: that version's conversion, defaults or JSON form lose something", version)
	}
	return data, nil
}
