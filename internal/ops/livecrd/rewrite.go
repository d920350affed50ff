package livecrd

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/support/printable"
)

const (
	rewriteWorkers = 8
	// maxPasses bounds the passes over all objects, and maxAttempts the writes to one object in a pass.
	maxPasses   = 4
	maxAttempts = 5
	// maxSkipped stops a run in which every write fails, as when a webhook is down.
	maxSkipped = 500
	// progressBatch is the number of objects between two reports of progress.
	progressBatch = 50
)

var errTooManySkipped = errors.New("too many objects were skipped")

// rewriteAll writes every object, and then those that name the version again, until a pass finds none.
func (r *retirement) rewriteAll(ctx context.Context) error {
	limiter := rate.NewLimiter(rate.Inf, 1)
	if r.Rate > 0 {
		limiter.SetLimit(rate.Limit(r.Rate))
	}
	for pass := 1; ; pass++ {
		pending, step := 0, "Rewriting "
		if pass > 1 {
			step = "Counting again "
		}
		list := crdobjects.List{CRD: r.crd, Version: crdobjects.ReadVersion(r.crd), MayOutlastCompaction: true}
		err := r.EachPage(ctx, list, func(page crdobjects.Page) error {
			done := page.Seen - len(page.Objects)
			for batch := range slices.Chunk(page.Objects, progressBatch) {
				r.Progress(step+r.Kind.Plural, done, page.Total)
				if done += len(batch); pass > 1 {
					batch = slices.DeleteFunc(batch, func(object crdobjects.Object) bool { return !r.needsEdit(object) })
				}
				if pending += len(batch); pass < maxPasses {
					if err := r.rewriteBatch(ctx, batch, limiter); err != nil {
						return err
					}
				}
			}
			return nil
		})
		switch {
		case errors.Is(err, errTooManySkipped):
			r.report.Note("The run stopped after %s were skipped.", printable.Count(len(r.report.Skipped), "object"))
			return nil
		case err != nil || pending == 0 || len(r.report.Skipped) > 0:
			return err
		case pass == maxPasses:
			r.report.AddStillInUse(pending, r.crd.Name)
			return nil
		}
	}
}

func (r *retirement) rewriteBatch(ctx context.Context, objects []crdobjects.Object, limiter *rate.Limiter) error {
	changed, errs := make([]bool, len(objects)), make([]error, len(objects))
	workqueue.ParallelizeUntil(ctx, rewriteWorkers, len(objects), func(i int) {
		if errs[i] = limiter.Wait(ctx); errs[i] == nil {
			changed[i], errs[i] = r.rewrite(ctx, objects[i])
		}
	})
	for i, object := range objects {
		if errs[i] != nil {
			r.skip(object.ID, errs[i])
		} else if changed[i] {
			r.report.Rewritten++
		}
	}
	if len(r.report.Skipped) >= maxSkipped {
		return errTooManySkipped
	}
	return ctx.Err()
}

func (r *retirement) skip(id crdobjects.ID, cause error) {
	if len(r.report.Skipped) < maxSkipped {
		r.report.Skipped = append(r.report.Skipped, etcd.Finding{Key: id.String(), Reason: printable.String(cause.Error())})
	}
}

// rewrite writes an object at least once, unless another writer does, and reports whether that changed it in etcd.
// Even an empty patch makes kube-apiserver store it at the storage version, with the carriers that the webhook gives it now.
func (r *retirement) rewrite(ctx context.Context, object crdobjects.Object) (changed bool, err error) {
	for attempt := 0; attempt < maxAttempts && object.JSON != nil && (attempt == 0 || r.needsEdit(object)); attempt++ {
		edit, err := r.edit(object)
		if err != nil {
			return changed, err
		}
		written, err := r.patch(ctx, object.ID, edit)
		if err == nil && edit != nil && slices.ContainsFunc(written.Metadata.ManagedFields, r.isOwnEntry) {
			// The cluster has made this command the manager of the owner references that it moved.
			changed, edit.ResourceVersion = true, written.Metadata.ResourceVersion
			written, err = r.patch(ctx, object.ID, edit)
		}
		switch {
		case crdobjects.IsAbsent(err, object.ID):
			return changed, nil
		case apierrors.IsConflict(err):
			written, err = r.Get(ctx, r.crd, object.Version, object.ID)
		case err == nil:
			changed = changed || written.Revision != object.Revision
		}
		if object = written; err != nil {
			return changed, err
		}
	}
	return changed, nil
}

func (r *retirement) fieldManager() string { return r.Program + "-retire" }

func (r *retirement) isOwnEntry(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == r.fieldManager()
}

// needsEdit reports whether an object names the version, or has a field that an earlier write has given to this command.
func (r *retirement) needsEdit(object crdobjects.Object) bool {
	uses := retire.UsesOf(&object.Metadata, r.gvk)
	return uses.Managed || uses.Owned || slices.ContainsFunc(object.Metadata.ManagedFields, r.isOwnEntry)
}

// edit returns the metadata to patch an object with, or nil if it needs none.
func (r *retirement) edit(object crdobjects.Object) (_ *metav1.ObjectMeta, err error) {
	if !r.needsEdit(object) {
		return nil, nil
	}
	// Only the managers' move looks at the content.
	var hub kind.Object = &metav1.PartialObjectMetadata{ObjectMeta: object.Metadata}
	if retire.UsesOf(hub, r.gvk).Managed {
		if !r.knowsRules {
			return nil, errors.New("it has gained a field manager at " + r.gvk.Version + ", which only --api can move")
		}
		if hub, err = object.Hub(r.Kind); err != nil {
			return nil, err
		}
	}
	if _, err := r.editor.Edit(hub); err != nil {
		return nil, err
	}
	managers := slices.DeleteFunc(slices.Clone(hub.GetManagedFields()), r.isOwnEntry)
	if len(managers) == 0 {
		// An empty list would leave them as they are.
		managers = []metav1.ManagedFieldsEntry{{}}
	}
	return &metav1.ObjectMeta{ResourceVersion: object.Metadata.ResourceVersion, ManagedFields: managers, OwnerReferences: hub.GetOwnerReferences()}, nil
}

// patch sends a merge patch of the metadata, which may be nil. An object that one version's
// schema refuses was written at another, so the other served versions are then tried too.
func (r *retirement) patch(ctx context.Context, id crdobjects.ID, metadata *metav1.ObjectMeta) (written crdobjects.Object, err error) {
	body, err := json.Marshal(struct {
		Metadata *metav1.ObjectMeta `json:"metadata,omitempty"`
	}{metadata})
	if err != nil {
		return written, err
	}
	send := func(version string) error {
		request := r.Request(http.MethodPatch, r.crd, version, id).SetHeader("Content-Type", string(types.MergePatchType))
		return crdobjects.Do(ctx, request.Param("fieldManager", r.fieldManager()).Body(body), &written)
	}
	first := crdobjects.ReadVersion(r.crd)
	err = send(first)
	for _, version := range oldcrds.ServedVersions(r.crd) {
		if apierrors.IsInvalid(err) && version != first {
			if otherErr := send(version); !apierrors.IsInvalid(otherErr) {
				err = otherErr
			}
		}
	}
	return written, err
}
