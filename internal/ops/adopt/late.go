package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/rewrite"
	"github.com/strata/strata/internal/support/printable"
)

// copyLateWrites finds what the CRDs took after the mirrors' last event: a write
// that a slow admission webhook held, or one through a kube-apiserver that lagged.
// It reads every object's metadata, which is why it comes after the pause.
func (m *move) copyLateWrites(ctx context.Context) error {
	if err := m.awaitHeldWrites(ctx); err != nil {
		return err
	}
	m.Step("Looking for late writes to the CRDs")
	crds, err := m.ownCRDs(ctx)
	if err != nil {
		return err
	}
	for _, c := range crds {
		// The objects of a CRD that was made anew say nothing about the copy.
		if m.lock.Record.Copies[c.Name].UID != c.UID {
			continue
		}
		if !oldcrds.HasRawVersion(c) {
			if err := m.openRawVersions(ctx, []*crd{c}, false); err != nil {
				return err
			}
		}
		if err := m.awaitRawVersions(ctx, []*crd{c}, true); err != nil {
			return err
		}
		r, err := m.newMirror(ctx, c)
		if err == nil {
			err = r.copyLateWrites(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitHeldWrites outlasts the validating webhooks. They come after the policy, so
// they can hold a write that it let through, on a kube-apiserver that no mirror watches.
func (m *move) awaitHeldWrites(ctx context.Context) error {
	list, err := m.host.Kubernetes.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing the cluster's validating webhooks: %w", err)
	}
	var longest int32
	for _, configuration := range list.Items {
		for _, webhook := range configuration.Webhooks {
			if slices.ContainsFunc(webhook.Rules, func(rule admissionv1.RuleWithOperations) bool {
				return slices.Contains(rule.APIGroups, m.Group) || slices.Contains(rule.APIGroups, "*")
			}) {
				longest = max(longest, ptr.Deref(webhook.TimeoutSeconds, 0))
			}
		}
	}
	left := time.Until(m.frozenBy.Add(time.Duration(longest)*time.Second + m.SettleTime*3/2))
	if longest == 0 || left <= 0 {
		return nil
	}
	m.Step(fmt.Sprintf("Waiting %.0f s for any earlier write that an admission webhook still holds", math.Ceil(left.Seconds())))
	return sleep(ctx, left)
}

// copyLateWrites copies the CRD's objects that are newer than the copy, and deletes those that have gone from it.
func (r *mirror) copyLateWrites(ctx context.Context) error {
	takenOver := r.lock.Record.For(r.writer.Kind.GroupResource()).TakenOver
	current := map[crdobjects.ID]int64{}
	var copied []crdobjects.ID
	err := r.writer.Scan(ctx, r.writer.Objects, func(page etcd.Page) error {
		for _, kv := range page.KVs {
			id := idOf(r.writer.Resource, kv.Key)
			if current[id] = kv.ModRevision; kv.CreateRevision < takenOver {
				copied = append(copied, id)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	var late []crdobjects.Object
	inCluster := map[crdobjects.ID]bool{}
	err = r.host.EachPage(ctx, crdobjects.List{CRD: r.crd, Version: oldcrds.RawVersion, MetadataOnly: true}, func(page crdobjects.Page) error {
		for _, o := range page.Objects {
			if inCluster[o.ID] = true; o.Revision > r.lock.Record.Copies[r.crd.Name].Revision {
				late = append(late, o)
			}
		}
		r.Progress(page.Seen, page.Total)
		return nil
	})
	if err != nil {
		return err
	}
	// Objects that went with their CRD were not deleted by any client.
	if now, err := r.host.crds.Get(ctx, r.crd.Name, metav1.GetOptions{}); err != nil {
		return fmt.Errorf("reading the CRD %s: %w", r.crd.Name, err)
	} else if now.UID != r.crd.UID || now.DeletionTimestamp != nil {
		return nil
	}
	for _, id := range copied {
		if !inCluster[id] {
			late = append(late, crdobjects.Object{ID: id})
		}
	}

	for _, o := range late {
		if o.JSON != nil {
			if o, err = r.readStored(ctx, o.ID); err != nil {
				return err
			}
		}
		change, err := r.change(ctx, o)
		if err != nil {
			return err
		}
		// Only what Strata has left alone since it took over may be replaced.
		if change.Revision, err = r.revisionAt(ctx, change.Key, takenOver, current[o.ID]); err != nil {
			return err
		}
		if err := r.writer.Write(ctx, []*rewrite.Change{change}, func([]*rewrite.Change) {}); err != nil {
			return err
		}
		if change.WrittenAt == 0 && !r.holds(ctx, o) {
			r.problem("%s %s was written in the CRD as the move ended, and in %s since, whose form stands: check it. The CRD had %s",
				r.crd.Name, printable.String(o.ID.String()), r.Catalog.Name, printable.String(cmp.Or(string(o.JSON), "deleted it")))
		}
	}
	return nil
}

// readStored returns an object that was written lately, and so at the storage version.
func (r *mirror) readStored(ctx context.Context, id crdobjects.ID) (o crdobjects.Object, err error) {
	var raw unstructured.Unstructured
	if err := crdobjects.Do(ctx, r.host.Request(http.MethodGet, r.crd, oldcrds.RawVersion, id), &raw); err != nil {
		return o, err
	}
	raw.SetAPIVersion(r.Group + "/" + crdobjects.StorageVersion(r.crd))
	o = crdobjects.Object{ID: id, Version: crdobjects.StorageVersion(r.crd)}
	o.JSON, err = raw.MarshalJSON()
	return o, err
}

// revisionAt returns the revision that a key had at the takeover, given the one that it has now.
func (r *mirror) revisionAt(ctx context.Context, key string, takenOver, now int64) (int64, error) {
	if now != 0 {
		return min(now, takenOver), nil
	}
	response, err := r.Live.For(r.writer.Kind).Client.Get(ctx, key, clientv3.WithRev(takenOver), clientv3.WithKeysOnly())
	switch {
	case errors.Is(err, rpctypes.ErrCompacted):
		// No key has that revision, so the write fails and is reported.
		return takenOver, nil
	case err != nil || len(response.Kvs) == 0:
		return 0, err
	}
	return response.Kvs[0].ModRevision, nil
}

// holds reports whether Strata has an object as it is, as after a run that was killed.
func (r *mirror) holds(ctx context.Context, o crdobjects.Object) bool {
	ours, err := r.writer.Get(ctx, r.writer.Objects+o.ID.String())
	if err != nil || ours == nil || ours.Err != nil || o.JSON == nil {
		return err == nil && ours == nil && o.JSON == nil
	}
	lost, err := o.DifferencesFrom(r.writer.Kind, ours.Hub)
	return err == nil && len(lost) == 0
}

// idOf returns the object that a key of Strata's etcd holds.
func idOf(r etcd.Resource, key []byte) crdobjects.ID {
	name := strings.TrimPrefix(string(key), r.Objects)
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return crdobjects.ID{Namespace: namespace, Name: name}
	}
	return crdobjects.ID{Name: name}
}
