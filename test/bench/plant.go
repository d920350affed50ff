package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

const poolKeys = "/workloads.strata.dev/workerpools/default/"

func withTrial(ctx context.Context, s settings, name string, use func(*trial) error) error {
	p, err := startPeer(ctx, s, name)
	if err != nil {
		return err
	}
	defer p.host.Stop()
	if err := p.install(ctx, s); err != nil {
		return err
	}
	t := &trial{settings: s, peer: p, pools: make(pools, s.objects)}
	if t.connections, err = newClients(p.admin, s.clients); err != nil {
		return err
	}
	return use(t)
}

// sampleMetadata returns what a server adds to a new pool, field managers above all.
func (t *trial) sampleMetadata(ctx context.Context) (metav1.ObjectMeta, error) {
	if err := t.awaitCache(ctx); err != nil {
		return metav1.ObjectMeta{}, err
	}
	var pool v1beta1.WorkerPool
	body, err := t.connections[0].send(ctx, call{method: http.MethodPost, path: collection + "?dryRun=All", body: t.pools.manifest(0)})
	if err == nil {
		err = json.Unmarshal(body, &pool)
	}
	return pool.ObjectMeta, err
}

func (t *trial) etcdPrefix() string {
	if t.name == crd {
		return "/registry"
	}
	return "/strata"
}

// plant writes the pools straight to etcd while the server is stopped, as
// creating them would take far longer than all that is measured.
func (t *trial) plant(ctx context.Context, metadata metav1.ObjectMeta) error {
	// Unlike a kill, this leaves no live-server record.
	if isCRD(t.name) {
		t.stop()
	} else if err := t.extension.Stop(); err != nil {
		return err
	}
	etcd, err := clientv3.NewFromURL(t.host.Etcd.URL)
	if err != nil {
		return err
	}
	defer func() { _ = etcd.Close() }()
	var puts []clientv3.Op
	size := 0
	for i := range t.objects {
		pool := t.pools.object(i)
		metadata.Name, metadata.Labels, metadata.UID = pool.Name, pool.Labels, uuid.NewUUID()
		pool.ObjectMeta = metadata
		value, err := json.Marshal(pool)
		if err != nil {
			return err
		}
		size += len(value)
		puts = append(puts, clientv3.OpPut(t.etcdPrefix()+poolKeys+pool.Name, string(value)))
		if len(puts) == 100 || i == t.objects-1 {
			if _, err := etcd.Txn(ctx).Then(puts...).Commit(); err != nil {
				return err
			}
			puts = nil
		}
	}
	log.Printf("%-6s planted %d objects of %d bytes", t.name, t.objects, size/t.objects)
	return nil
}

func (t *trial) startFull(ctx context.Context) error {
	if err := t.start(ctx); err != nil {
		return err
	}
	var err error
	if t.connections, err = newClients(t.admin, t.clients); err != nil {
		return err
	}
	return t.awaitCache(ctx)
}
