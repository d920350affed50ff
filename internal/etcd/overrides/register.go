package overrides

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/liveservers"
)

// Register claims each kind's placement, and then records a server among the live ones of
// every etcd until leave is called. An override's etcd is told only of its own resources.
func Register(ctx context.Context, live etcd.Live, server liveservers.Server) (leave func(), _ error) {
	for _, k := range live.Catalog.Kinds {
		if err := PlacementOf(live, k).Claim(ctx, server.ID); err != nil {
			return nil, err
		}
	}
	var leaves []func()
	leave = func() {
		for _, leaveOne := range slices.Backward(leaves) {
			leaveOne()
		}
	}
	for _, client := range slices.Backward(live.Clients.All()) {
		part, groups := server, sets.New[string]()
		part.Resources = map[string]liveservers.Resource{}
		for name, entry := range server.Resources {
			if resource := schema.ParseGroupResource(name); client == live.Clients.Main || client == live.Clients.Of(resource) {
				part.Resources[name] = entry
				groups.Insert(resource.Group)
			}
		}
		leaveOne, err := liveservers.New(client, live.Prefix, sets.List(groups)).Register(ctx, part)
		if err != nil {
			leave()
			return nil, err
		}
		leaves = append(leaves, leaveOne)
	}
	// Until now, nothing has kept another server or a command from giving a resource another etcd.
	for _, k := range live.Catalog.Kinds {
		if _, err := PlacementOf(live, k).checkID(ctx); err != nil {
			leave()
			return nil, err
		}
	}
	return leave, nil
}
