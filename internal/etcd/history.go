package etcd

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
)

// HistoryRecord says in which order a resource had its definitions, by their names. Its JSON form is stored.
type HistoryRecord struct {
	// Latest is the definition that a server recorded last.
	Latest string `json:"latest,omitempty"`
	// Next holds the definition that last replaced each earlier one.
	Next map[string]string `json:"next,omitempty"`
	// Unnamed is the definition that wrote the values which name none.
	Unnamed string `json:"unnamed,omitempty"`
}

// historyTimeout bounds the look-up of a definition, which happens while a value is decoded.
const historyTimeout = 10 * time.Second

// history implements stored.History on a store. It asks the store once for each name, until RefreshHistory.
type history struct {
	store Store
	kind  *kind.Kind

	// answers holds the result of Since for each name.
	answers sync.Map
	// outdated holds those that RefreshHistory has forgotten. They serve if etcd is away when they are next needed.
	outdated sync.Map
	mu       sync.Mutex
	kinds    map[string]*kind.Kind
}

func (h *history) Since(name string) ([]*kind.Kind, error) {
	if known, ok := h.answers.Load(name); ok {
		return known.([]*kind.Kind), nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, ok := h.answers.Load(name); ok {
		return known.([]*kind.Kind), nil
	}
	kinds, err := h.read(name)
	if earlier, ok := h.outdated.Load(name); ok && err != nil {
		kinds, err = earlier.([]*kind.Kind), nil
	}
	if err == nil {
		h.answers.Store(name, kinds)
	}
	return kinds, err
}

// RefreshHistory forgets the answers that a new server can outdate: which definition
// the values with no name go by, and that a definition is lost.
func (r Resource) RefreshHistory() {
	h := r.history
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, kinds := range h.answers.Range {
		if name == "" || len(kinds.([]*kind.Kind)) == 0 {
			h.answers.Delete(name)
			h.outdated.Store(name, kinds)
		}
	}
}

// lookup has a timeout for each key, as compiling the definitions of a long history takes a while in between.
func (h *history) lookup(key string) (*mvccpb.KeyValue, error) {
	ctx, cancel := context.WithTimeout(context.Background(), historyTimeout)
	defer cancel()
	return Lookup(ctx, h.store.Source, key)
}

func (h *history) read(name string) (kinds []*kind.Kind, _ error) {
	resource := h.kind.GroupResource()
	var recorded *mvccpb.KeyValue
	if name == "" {
		// This goes first: a server that replaces it has noted it in the history before.
		var err error
		if recorded, err = h.lookup(h.store.Prefix.Definitions() + resource.String()); err != nil {
			return nil, err
		}
	}
	kv, err := h.lookup(h.store.Prefix.History(resource))
	if err != nil {
		return nil, err
	}
	record := ParseRecord[HistoryRecord](kv)
	if name == "" {
		if name = record.Unnamed; name == "" {
			return h.unpack("", recorded), nil
		}
	}
	for seen := []string{""}; !slices.Contains(seen, name); seen, name = append(seen, name), record.Next[name] {
		found, err := h.load(name)
		if err != nil || len(found)+len(kinds) == 0 {
			return nil, err
		}
		kinds = append(kinds, found...)
	}
	return kinds, nil
}

// load returns the kind of one definition, or none.
func (h *history) load(name string) ([]*kind.Kind, error) {
	if name == h.kind.Definition.Name() {
		return []*kind.Kind{h.kind}, nil
	}
	if k := h.kinds[name]; k != nil {
		return []*kind.Kind{k}, nil
	}
	entry, err := h.lookup(h.store.Prefix.HistoryEntry(h.kind.GroupResource(), name))
	return h.unpack(name, entry), err
}

// unpack returns no kind for an entry that is absent or damaged. The values that name it are then reported.
func (h *history) unpack(name string, entry *mvccpb.KeyValue) []*kind.Kind {
	if entry == nil {
		return nil
	}
	if bytes.Equal(entry.Value, h.kind.Definition.Pack()) && name == "" {
		return []*kind.Kind{h.kind}
	}
	k, err := h.kind.Definition.Earlier(name, entry.Value)
	if err != nil {
		return nil
	}
	if h.kinds == nil {
		h.kinds = map[string]*kind.Kind{}
	}
	h.kinds[k.Definition.Name()] = k
	return []*kind.Kind{k}
}

// ContinuedBy returns a snapshot's resource that also takes each value through
// the definitions which a running etcd has had since.
func (r Resource) ContinuedBy(live Resource) Resource {
	r.Format = r.Format.WithHistory(continuedHistory{r.history, live.history})
	return r
}

type continuedHistory struct{ earlier, later stored.History }

func (h continuedHistory) Since(name string) ([]*kind.Kind, error) {
	kinds, err := h.earlier.Since(name)
	if err != nil {
		return nil, err
	}
	if len(kinds) == 0 {
		return h.later.Since(name)
	}
	later, err := h.later.Since(kinds[len(kinds)-1].Definition.Name())
	return slices.Concat(kinds, later[min(1, len(later)):]), err
}
