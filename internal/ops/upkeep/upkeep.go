// Package upkeep is what a server does by itself that an operator would otherwise
// run: it counts what etcd holds for the metrics, and migrates with --auto-migrate.
package upkeep

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/strata/strata/internal/store/membership"
)

// resource is the upkeep of one resource on one server.
type resource struct {
	*membership.Resource
	census census

	migrating atomic.Bool
	migrated  atomic.Int64
	failures  atomic.Int64
}

// Run looks after a resource until ctx ends.
func Run(ctx context.Context, member *membership.Resource, autoMigrate bool) {
	r := &resource{Resource: member, census: census{wanted: make(chan chan struct{})}}
	var tasks sync.WaitGroup
	if autoMigrate {
		tasks.Go(func() { r.autoMigrate(ctx) })
	}
	r.report(ctx)
	tasks.Wait()
}
