package serving

import (
	"sync"

	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/support/printable"
)

// maxLoggedEffects bounds the lines for one resource, as a path may hold any key of a map.
const maxLoggedEffects = 100

// loggedEffects holds what has been logged already.
type loggedEffects struct {
	mu   sync.Mutex
	seen map[string]bool
}

func (l *loggedEffects) isNew(what string) bool {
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

// logEffects says what this server's files change in an object that earlier files
// wrote. Each path is logged once, with the first object that has it.
func (r *Resource) logEffects(object stored.Object) {
	if len(object.Effects) == 0 && !object.LostDefinition {
		return
	}
	name := printable.String(cache.MetaObjectToName(object.Hub).String())
	if object.LostDefinition && r.logged.isNew("") {
		r.log.Warn("etcd has lost the definition that wrote some objects, so other versions may show them wrongly: run '"+r.live.Catalog.Name+" storage status'", "first", name)
	}
	for _, effect := range object.Effects {
		if what := printable.String(stored.ForAllItems(effect.String())); r.logged.isNew(what) {
			r.log.Warn("The files have changed since some objects were stored: "+what, "first", name)
		}
	}
}
