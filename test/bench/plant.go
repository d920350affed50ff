package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/strata/strata/test/cluster"
)

// Creating all objects through the API would take longer than all that is
// measured. So a server creates one of each shape, and copies of what it stored
// go straight to etcd, each with a name, a team, a UID and values of its own.

// template is a stored value, cut at each text that a copy replaces.
type template struct {
	// between has one more element than replaced, which has indexes into ownTexts.
	between  []string
	replaced []int
}

func (s subject) ownTexts(i int, uid string) []string {
	return append([]string{objectName(i), team(i), uid}, s.ownValues(i)...)
}

// newTemplate cuts up the stored value of object i.
func (s subject) newTemplate(i int, value []byte) (t template, err error) {
	var stored metav1.PartialObjectMetadata
	if err := json.Unmarshal(value, &stored); err != nil || stored.UID == "" {
		return t, errors.Join(fmt.Errorf("not a stored object: %.200q", value), err)
	}
	// JSON has no NUL, so that can mark the cuts.
	var pairs []string
	for n, text := range s.ownTexts(i, string(stored.UID)) {
		pairs = append(pairs, text, "\x00"+string(rune('a'+n)))
	}
	t.between = strings.Split(strings.NewReplacer(pairs...).Replace(string(value)), "\x00")
	for n, part := range t.between[1:] {
		t.replaced, t.between[n+1] = append(t.replaced, int(part[0]-'a')), part[1:]
	}
	return t, nil
}

func (t template) fill(texts []string) string {
	parts := []string{t.between[0]}
	for n, text := range t.replaced {
		parts = append(parts, texts[text], t.between[n+1])
	}
	return strings.Join(parts, "")
}

// createShapes creates the first object of each shape, as soon as the server takes writes.
func (t *trial) createShapes(ctx context.Context) ([]answer, error) {
	if err := cluster.Eventually(ctx, func(ctx context.Context) error {
		_, err := t.send(ctx, call{path: t.subject.collection() + "?limit=1"})
		return err
	}); err != nil {
		return nil, err
	}
	return spread(ctx, t.connections, numbers(0, t.subject.shapeCount()), t.createCall)
}

// plant leaves the server stopped, and all objects in etcd. They are at the
// storage version, or at the clients' version if unmigrated is set.
func (t *trial) plant(ctx context.Context, unmigrated bool) error {
	created, err := t.createShapes(ctx)
	if err != nil {
		return err
	}
	if err := t.stop(); err != nil {
		return err
	}
	began := time.Now()
	etcd, err := clientv3.NewFromURL(t.host.Etcd.URL)
	if err != nil {
		return err
	}
	defer func() { _ = etcd.Close() }()
	if t.keyPrefix, err = findKeyPrefix(ctx, etcd); err != nil {
		return err
	}
	stored, err := etcd.Get(ctx, t.keyPrefix+namePrefix, clientv3.WithPrefix())
	if err != nil {
		return err
	}
	size := 0
	for i, pair := range stored.Kvs {
		if unmigrated {
			var view unstructured.Unstructured
			if err := view.UnmarshalJSON(created[i].body); err != nil {
				return err
			}
			view.SetResourceVersion("")
			pair.Value = toJSON(&view)
		}
		one, err := t.subject.newTemplate(i, pair.Value)
		if err != nil {
			return err
		}
		t.templates, size = append(t.templates, one), size+len(pair.Value)
	}
	if err := t.putCopies(ctx, etcd); err != nil {
		return err
	}
	log.Printf("%-15s planted %d objects of %d bytes in %.1f s", t.name, t.objects, size/len(t.templates), time.Since(began).Seconds())
	return nil
}

// findKeyPrefix returns what comes before an object's name in its key.
func findKeyPrefix(ctx context.Context, etcd *clientv3.Client) (string, error) {
	all, err := etcd.Get(ctx, "/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return "", err
	}
	for _, pair := range all.Kvs {
		if prefix, found := strings.CutSuffix(string(pair.Key), objectName(0)); found {
			return prefix, nil
		}
	}
	return "", errors.New("etcd lacks the object that was just created")
}

// storedValue returns an object as it is planted, with a new UID.
func (t *trial) storedValue(i int) string {
	return t.templates[i%len(t.templates)].fill(t.subject.ownTexts(i, string(uuid.NewUUID())))
}

func (t *trial) putCopies(ctx context.Context, etcd *clientv3.Client) error {
	// These keep a transaction within etcd's default limits.
	const maxPuts, maxBytes = 128, 1 << 20
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i := 0; i < t.objects && ctx.Err() == nil; {
		var puts []clientv3.Op
		for size := 0; i < t.objects && len(puts) < maxPuts && size < maxBytes; i++ {
			value := t.storedValue(i)
			puts, size = append(puts, clientv3.OpPut(t.keyPrefix+objectName(i), value)), size+len(value)
		}
		group.Go(func() error {
			_, err := etcd.Txn(ctx).Then(puts...).Commit()
			return err
		})
	}
	return group.Wait()
}
