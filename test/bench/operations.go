package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

type operation struct {
	name, title string
	run         func(*trial, context.Context) error
	// targets are the least wanted of the CRD's CPU time over Strata's, by peer.
	targets       map[string]float64
	needsProtobuf bool
}

func targets(filesDirect, filesHost, goDirect, goHost float64) map[string]float64 {
	return map[string]float64{fromFiles + direct: filesDirect, fromFiles + viaHost: filesHost, direct: goDirect, viaHost: goHost}
}

var plainList = call{path: collection, uncompressed: true}

// operations run in this order. Memory is read before start.
var operations = []operation{
	{name: "create", title: "create", run: (*trial).create, targets: targets(2.5, 1.6, 4.5, 2.5)},
	{name: "get", title: "get", run: (*trial).getAsAdmin, targets: targets(3, 1.4, 4.5, 1.8)},
	{name: "rbac", title: "get, authorized by a role", run: (*trial).getAsReader, targets: targets(1.5, 1.2, 1.5, 1.3)},
	{name: "scale", title: "patch /scale", run: (*trial).scalePools, targets: targets(3.5, 2.2, 5.5, 3.3)},
	{name: "apply", title: "server-side apply", run: (*trial).apply, targets: targets(3, 2, 5, 3)},
	{name: "watch", title: "patch with watchers", run: (*trial).patchWatched, targets: targets(3, 2, 4, 2.5)},
	{name: "list", title: "list all, JSON", run: warmList(plainList), targets: targets(25, 12, 35, 18)},
	{name: "gzip", title: "list all, JSON, gzip", run: warmList(call{path: collection})},
	{name: "protobuf", title: "list all, protobuf", run: warmList(call{path: collection, accept: runtime.ContentTypeProtobuf, uncompressed: true}), needsProtobuf: true},
	{name: "changed", title: "list after 10% changed", run: (*trial).listChanged},
	{name: "table", title: "kubectl get table", run: (*trial).table, targets: targets(6, 4, 8, 5)},
	{name: "informers", title: "informers sync", run: (*trial).syncInformers},
	{name: "start", title: "restart", run: (*trial).restart},
	{name: "cold", title: "cold list", run: (*trial).coldList},
}

func operationNames() (names []string) {
	for _, op := range operations {
		names = append(names, op.name)
	}
	return names
}

func poolPath(pool int) string { return collection + "/" + poolName(pool) }

func (t *trial) create(ctx context.Context) error {
	return t.measure(ctx, load{clients: t.connections, count: t.objects, check: t.pools.checkObject, request: func(pool int) call {
		return call{method: http.MethodPost, path: collection, body: t.pools.manifest(pool)}
	}})
}

func (t *trial) get(ctx context.Context, clients []client) error {
	return t.measure(ctx, load{clients: clients, count: t.requests, check: t.pools.checkObject, request: func(pool int) call {
		return call{path: poolPath(pool)}
	}})
}

func (t *trial) getAsAdmin(ctx context.Context) error { return t.get(ctx, t.connections) }

// getAsReader never reads a name twice, so at its own port Strata must ask the host about every request.
func (t *trial) getAsReader(ctx context.Context) error {
	readers, err := newClients(t.reader, t.clients)
	if err != nil {
		return err
	}
	return t.get(ctx, readers)
}

func mergePatch(path, format string, value any) call {
	return call{method: http.MethodPatch, path: path, contentType: string(types.MergePatchType), body: fmt.Appendf(nil, format, value)}
}

func (t *trial) scalePools(ctx context.Context) error {
	return t.measure(ctx, load{
		clients: t.connections, count: t.requests,
		request: func(pool int) call {
			t.pools[pool].replicas++
			return mergePatch(poolPath(pool)+"/scale", `{"spec":{"replicas":%d}}`, t.pools[pool].replicas+1)
		},
		check: func(pool int, body []byte) error {
			var scale autoscalingv1.Scale
			if json.Unmarshal(body, &scale) != nil || scale.Kind != "Scale" || scale.Name != poolName(pool) || scale.Spec.Replicas != t.pools[pool].replicas+1 {
				return fmt.Errorf("wrong Scale for %s: %s", poolName(pool), body)
			}
			return nil
		},
	})
}

// apply sends the whole object with a new image.
func (t *trial) apply(ctx context.Context) error {
	return t.measure(ctx, load{clients: t.connections, count: t.requests, check: t.pools.checkObject, request: func(pool int) call {
		t.pools[pool].release++
		return call{
			method: http.MethodPatch, path: poolPath(pool) + "?fieldManager=applier&force=true",
			contentType: string(types.ApplyYAMLPatchType), body: t.pools.manifest(pool),
		}
	}})
}

func (t *trial) patchImage(pool int) call {
	t.pools[pool].release++
	return mergePatch(poolPath(pool), `{"spec":{"container":{"image":%q}}}`, t.pools.image(pool))
}

// list measures one list and checks it, unless it equals one that is known to be right.
func (t *trial) list(ctx context.Context, request call, right []byte) error {
	var body []byte
	request.buffer = t.listBuffer
	if err := t.once(func() (err error) {
		body, err = t.connections[0].send(ctx, request)
		return err
	}); err != nil {
		return err
	}
	if right != nil && bytes.Equal(body, right) {
		return nil
	}
	return t.pools.checkList(body)
}

// warmUp returns a checked list.
func (t *trial) warmUp(ctx context.Context, request call) ([]byte, error) {
	body, err := t.connections[0].send(ctx, request)
	if err != nil {
		return nil, err
	}
	t.listBuffer = append(t.listBuffer[:0], body...)
	t.listBuffer = slices.Grow(t.listBuffer, len(body)/4)
	return body, t.pools.checkList(body)
}

func (t *trial) repeat(work func() error) error {
	for range t.lists {
		if err := work(); err != nil {
			return err
		}
	}
	return nil
}

func warmList(request call) func(*trial, context.Context) error {
	return func(t *trial, ctx context.Context) error {
		right, err := t.warmUp(ctx, request)
		if err != nil {
			return err
		}
		return t.repeat(func() error { return t.list(ctx, request, right) })
	}
}

func (t *trial) listChanged(ctx context.Context) error {
	if _, err := t.warmUp(ctx, plainList); err != nil {
		return err
	}
	// The changes take far longer than the list, so there are fewer rounds.
	for range min(t.lists, 3) {
		if _, err := t.spread(ctx, t.connections, t.objects/10, t.patchImage); err != nil {
			return err
		}
		if err := t.list(ctx, plainList, nil); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) table(ctx context.Context) error {
	return t.tableOf(ctx, collection, t.pools.checkRows)
}

// tableOf makes the requests of kubectl get: compressed pages of 500 rows.
func (t *trial) tableOf(ctx context.Context, collection string, check func([]metav1.TableRow) error) error {
	return t.repeat(func() error {
		var rows []metav1.TableRow
		if err := t.once(func() error {
			for next := ""; len(rows) == 0 || next != ""; {
				body, err := t.connections[0].send(ctx, call{
					path: collection + "?limit=500&continue=" + url.QueryEscape(next), accept: "application/json;as=Table;v=v1;g=meta.k8s.io",
				})
				if err != nil {
					return err
				}
				var page metav1.Table
				if err := json.Unmarshal(body, &page); err != nil || len(page.Rows) == 0 {
					return fmt.Errorf("not a page of a table: %.500s", body)
				}
				rows, next = append(rows, page.Rows...), page.Continue
			}
			return nil
		}); err != nil {
			return err
		}
		return check(rows)
	})
}

// restart lasts until the watch cache is full again.
func (t *trial) restart(ctx context.Context) error {
	t.stop()
	return t.once(func() error { return t.startAndFill(ctx) })
}

func (t *trial) startAndFill(ctx context.Context) error {
	if err := t.start(ctx); err != nil {
		return err
	}
	return t.awaitCache(ctx)
}

func (t *trial) coldList(ctx context.Context) error {
	t.stop()
	if err := t.startAndFill(ctx); err != nil {
		return err
	}
	return t.list(ctx, plainList, nil)
}
