package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/test/cluster"
)

type operation struct {
	name, title string
	run         func(*trial, context.Context) error
	// rounds, times -rounds, is how often an operation on single objects runs. Any other runs once.
	rounds int
	// applies, if set, tells whether the peer and the kind have the operation.
	applies func(*trial) bool
}

const (
	startOperation = "start"
	// These belong to -scale and -storage, and have tables of their own.
	retireOperation, offlineOperation, pressureOperation = "retire", "offline", "pressure"
)

// operations run in this order. Creates come last, so that the lists have as many objects as were planted.
var operations = []operation{
	{name: startOperation, title: "start until a watch works", run: (*trial).timeStart},
	{name: "cold", title: "first list of all", run: (*trial).coldList},
	{name: "list", title: "list all, JSON", run: warmList(listing{uncompressed: true})},
	{name: "gzip", title: "list all, JSON, gzip", run: warmList(listing{})},
	{name: "protobuf", title: "list all, protobuf", run: warmList(listing{accept: protobuf, uncompressed: true}), applies: hasProtobuf},
	{name: "label", title: "list by label", run: warmList(listing{selector: byLabel, uncompressed: true})},
	{name: "label-paged", title: "list by label, paged", run: warmList(listing{selector: byLabel, paged: true, uncompressed: true})},
	{name: "field", title: "list by field", run: warmList(listing{selector: byField, uncompressed: true}), applies: hasTeamField},
	{name: "field-paged", title: "list by field, paged", run: warmList(listing{selector: byField, paged: true, uncompressed: true}), applies: hasTeamField},
	{name: "table", title: "kubectl get table", run: warmList(listing{accept: table, paged: true})},
	{name: "informers", title: "informers sync", run: (*trial).syncInformers, applies: hasPools},
	{name: "review", title: "review of 1 object", run: reviewsOf(1), rounds: 3, applies: comparesWebhooks},
	{name: "reviews", title: "review of 100 objects", run: reviewsOf(100), rounds: 1, applies: comparesWebhooks},
	{name: "get", title: "get", run: (*trial).getAsAdmin, rounds: 3},
	{name: "rbac", title: "get, authorized by a role", run: (*trial).getAsReader},
	{name: "scale", title: "patch /scale", run: (*trial).scalePools, rounds: 1, applies: hasPools},
	{name: "apply", title: "server-side apply", run: (*trial).apply, rounds: 1},
	{name: "watch", title: "patch with watchers", run: (*trial).patchWatched, rounds: 1},
	{name: "changed", title: "list after 10% changed", run: (*trial).listChanged},
	{name: "create", title: "create", run: (*trial).create, rounds: 1},
}

func hasPools(t *trial) bool     { return t.measuresPools() }
func hasProtobuf(t *trial) bool  { return t.goKind }
func hasTeamField(t *trial) bool { return t.subject.teamField != "" }
func comparesWebhooks(t *trial) bool {
	return t.webhook == controllerRuntimeWebhook || t.webhook == strataWebhook
}

func operationNames() (names []string) {
	for _, op := range operations {
		names = append(names, op.name)
	}
	return names
}

func (t *trial) checkObject(i int, body []byte) error {
	if !bytes.Contains(body, []byte(`"managedFields":[{`)) {
		return fmt.Errorf("%s has no field managers: %.500s", objectName(i), body)
	}
	return t.subject.check(i, t.states[i], body)
}

// timeStart starts the process that holds the watch cache. The latency ends when
// a watch works, which may be before or after the server counts as ready.
func (t *trial) timeStart(ctx context.Context) error {
	// kube-apiserver fills a CRD's cache at the first request. Its own start says nothing of a webhook.
	if comparesWebhooks(t) {
		if err := t.start(ctx); err != nil {
			return err
		}
		return t.once(func() error { return t.awaitWatch(ctx) })
	}
	return t.charge(func() error {
		group, ctx := errgroup.WithContext(ctx)
		began := time.Now()
		group.Go(func() error { return t.start(ctx) })
		group.Go(func() error {
			err := t.awaitWatch(ctx)
			t.figure.latencies = []time.Duration{time.Since(began)}
			return err
		})
		if t.scale {
			group.Go(func() error {
				err := t.awaitGetAndWrite(ctx)
				t.report.firstWrite = time.Since(began)
				return err
			})
		}
		return group.Wait()
	})
}

func (t *trial) awaitGetAndWrite(ctx context.Context) error {
	last := t.objects - 1
	if err := cluster.Poll(ctx, timingPause, cluster.WaitTimeout, func(ctx context.Context) error {
		_, err := t.send(ctx, call{path: t.subject.path(last)})
		return err
	}); err != nil {
		return err
	}
	patch := t.patchRelease(last)
	return cluster.Poll(ctx, timingPause, cluster.WaitTimeout, func(ctx context.Context) error {
		body, err := t.send(ctx, patch)
		if err != nil {
			return err
		}
		return t.checkObject(last, body)
	})
}

func (t *trial) createCall(i int) call {
	return call{method: http.MethodPost, path: t.subject.collection(), body: t.subject.manifest(i, t.states[i])}
}

func (t *trial) create(ctx context.Context) error {
	added := numbers(len(t.states), t.requests+t.clients)
	t.states = append(t.states, make([]state, len(added))...)
	return t.measure(ctx, load{clients: t.connections, objects: added, request: t.createCall, check: t.checkObject})
}

// measureEach sends a request for some of the planted objects, and expects each object as the answer.
func (t *trial) measureEach(ctx context.Context, clients []client, request func(i int) call) error {
	return t.measure(ctx, load{clients: clients, objects: t.someObjects(t.requests + t.clients), request: request, check: t.checkObject})
}

func (t *trial) getCall(i int) call { return call{path: t.subject.path(i)} }

func (t *trial) getAsAdmin(ctx context.Context) error {
	return t.measureEach(ctx, t.connections, t.getCall)
}

// getAsReader never reads a name twice, so at its own port Strata must ask the host about every request.
func (t *trial) getAsReader(ctx context.Context) error {
	readers, err := newClients(t.reader, t.clients)
	if err != nil {
		return err
	}
	return t.measureEach(ctx, readers, t.getCall)
}

func (t *trial) scalePools(ctx context.Context) error {
	return t.measure(ctx, load{
		clients: t.connections, objects: t.someObjects(t.requests + t.clients),
		request: func(i int) call {
			t.states[i].replicas++
			return mergePatch(t.subject.path(i)+"/scale", fmt.Sprintf(`{"spec":{"replicas":%d}}`, t.states[i].replicas+1))
		},
		check: func(i int, body []byte) error {
			var scale autoscalingv1.Scale
			if json.Unmarshal(body, &scale) != nil || scale.Kind != "Scale" || scale.Name != objectName(i) || scale.Spec.Replicas != t.states[i].replicas+1 {
				return fmt.Errorf("wrong Scale for %s: %s", objectName(i), body)
			}
			return nil
		},
	})
}

// apply sends the whole object at a new release.
func (t *trial) apply(ctx context.Context) error {
	return t.measureEach(ctx, t.connections, func(i int) call {
		t.states[i].release++
		return call{
			method: http.MethodPatch, path: t.subject.path(i) + "?fieldManager=applier&force=true",
			contentType: string(types.ApplyYAMLPatchType), body: t.subject.manifest(i, t.states[i]),
		}
	})
}

func (t *trial) patchRelease(i int) call {
	t.states[i].release++
	return mergePatch(t.subject.path(i), t.subject.releasePatch(t.states[i]))
}
