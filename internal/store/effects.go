package store

import (
	"sync"

	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/store/membership"
	"github.com/strata/strata/internal/support/printable"
)

// maxLoggedEffects bounds the lines for one resource, as a path may hold any key of a map.
const maxLoggedEffects = 100

// effectLog logs what a change of the files does to stored objects, as requests decode them.
type effectLog struct {
	resource *membership.Resource

	mu   sync.Mutex
	seen map[string]bool
}

func (l *effectLog) isNew(what string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen[what] || len(l.seen) >= maxLoggedEffects {
		return false
	}
	if l.seen == nil {
		l.seen = map[string]bool{}
	}
	l.seen[what] = true
	return true
}

// Decoded implements atrest.Observer. It says what this server's files change in an
// object that earlier files wrote. Each path is logged once, with the first object that has it.
func (l *effectLog) Decoded(object stored.Object) {
	if len(object.Effects) == 0 && !object.LostDefinition {
		return
	}
	name := printable.String(cache.MetaObjectToName(object.Hub).String())
	if object.LostDefinition && l.isNew("") {
		l.resource.Log.Warn("etcd has lost the definition that wrote some objects, so other versions may show them wrongly: run '"+l.resource.Live.Catalog.Name+" storage status'", "first", name)
	}
	for _, effect := range object.Effects {
		if what := printable.String(stored.ForAllItems(effect.String())); l.isNew(what) {
			l.resource.Log.Warn("The files have changed since some objects were stored: "+what, "first", name)
		}
	}
}
