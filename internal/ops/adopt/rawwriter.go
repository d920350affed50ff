package adopt

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/printable"
	"github.com/strata/strata/internal/support/treediff"
)

// A generation cannot be set, only raised by one with each change outside the
// metadata and status. Left below status.observedGeneration, it would make
// controllers pass over later changes, so it is raised by writes of stepField.
const (
	stepField          = "strataUndoStep"
	maxGenerationSteps = 1000
)

// rawWriter changes one of a CRD's objects.
type rawWriter struct {
	host *host
	crd  *crd
	kind *kind.Kind
	id   crdobjects.ID
	// current is nil while the CRD lacks the object.
	current *unstructured.Unstructured
}

// write makes the object equal to hub, as far as the API lets anybody.
func (w *rawWriter) write(ctx context.Context, hub kind.Object) error {
	want, err := w.viewOf(hub)
	if err != nil {
		return err
	}
	if w.current == nil {
		if err := w.send(ctx, w.host.Request(http.MethodPost, w.crd, oldcrds.RawVersion, crdobjects.ID{Namespace: w.id.Namespace}), want); err != nil {
			return err
		}
	} else if w.isUnchanged(want) {
		return nil
	}

	goal := want.GetGeneration()
	deletes := want.GetDeletionTimestamp() != nil && w.current.GetDeletionTimestamp() == nil
	if deletes {
		goal--
	}
	// Spelling out a default must not count as a change.
	if old := w.readAs(crdobjects.StorageVersion(w.crd)); w.current.GetGeneration() >= goal && old != nil && w.kind.SameSpec(old, hub) {
		maps.DeleteFunc(want.Object, func(name string, _ any) bool { return isSpec(name) })
		maps.Copy(want.Object, specOf(w.current))
	}
	if err := w.raiseGeneration(ctx, want, goal); err != nil {
		return err
	}
	if err := w.put(ctx, want); err != nil {
		return err
	}
	if !reflect.DeepEqual(w.current.Object["status"], want.Object["status"]) {
		if err := w.put(ctx, want, "status"); err != nil {
			return err
		}
	}
	// The writes so far have made this command a field manager. A write that changes only managedFields does not.
	if err := w.put(ctx, want); err != nil {
		return err
	}
	// The cluster drops the managers of a version that the CRD lacks.
	differences := slices.DeleteFunc(treediff.Compare(writable(want), writable(w.current)), func(d treediff.Difference) bool { return objectpath.Within(d.Path, "metadata.managedFields") })
	if len(differences) > 0 {
		return fmt.Errorf("the cluster has changed %s: set the mutating webhooks and policies for it aside until the undo is over", printable.FirstFew(treediff.Paths(differences)))
	}
	if deletes {
		// With no policy given, the object's own finalizers say what becomes of its dependents.
		return w.delete(ctx, nil, w.current)
	}
	return nil
}

// raiseGeneration writes the object until the write of want that follows reaches the goal.
func (w *rawWriter) raiseGeneration(ctx context.Context, want *unstructured.Unstructured, goal int64) error {
	goal = min(goal, w.current.GetGeneration()+maxGenerationSteps)
	for w.current.GetGeneration() < goal-1 || (w.current.GetGeneration() < goal && reflect.DeepEqual(specOf(w.current), specOf(want))) {
		before := w.current.GetGeneration()
		step := &unstructured.Unstructured{Object: maps.Clone(want.Object)}
		step.Object[stepField] = before
		// The generation stays if a mutating webhook drops the field.
		if err := w.put(ctx, step); err != nil || w.current.GetGeneration() == before {
			return err
		}
	}
	return nil
}

// viewOf returns hub at the CRD's storage version. What that cannot show stays in carriers.
func (w *rawWriter) viewOf(hub kind.Object) (*unstructured.Unstructured, error) {
	view, err := w.kind.View(hub, crdobjects.StorageVersion(w.crd))
	if err != nil {
		return nil, err
	}
	tree, err := viewdiff.Tree(view)
	want := &unstructured.Unstructured{Object: tree}
	want.SetAPIVersion(w.crd.Spec.Group + "/" + oldcrds.RawVersion)
	want.SetResourceVersion("")
	return want, err
}

// readAs reads the CRD's object as if it were stored at a version. It returns nil if that loses anything.
func (w *rawWriter) readAs(version string) kind.Object {
	if w.kind.Version(version) == nil {
		return nil
	}
	tree := maps.Clone(w.current.Object)
	tree["apiVersion"] = w.kind.GroupVersion(version).String()
	encoded, err := json.Marshal(tree)
	if err != nil {
		return nil
	}
	_, ignored, err := w.kind.Decode(encoded, version)
	if _, halfWritten := tree[stepField]; err != nil || len(ignored) > 0 || halfWritten {
		return nil
	}
	hub, err := crdobjects.Object{Version: version, JSON: encoded}.Hub(w.kind)
	if err != nil {
		return nil
	}
	return hub
}

// isUnchanged tries each version at which the object may be stored, as the raw version does not tell.
func (w *rawWriter) isUnchanged(want *unstructured.Unstructured) bool {
	return slices.ContainsFunc(w.crd.Status.StoredVersions, func(version string) bool {
		hub := w.readAs(version)
		if hub == nil {
			return false
		}
		old, err := w.viewOf(hub)
		return err == nil && reflect.DeepEqual(old.Object, want.Object)
	})
}

// remove deletes the object at once, and leaves its dependents to the garbage collector.
func (w *rawWriter) remove(ctx context.Context) error {
	if w.current == nil {
		return nil
	}
	if len(w.current.GetFinalizers()) > 0 {
		bare := w.current.DeepCopy()
		bare.SetFinalizers(nil)
		if err := w.put(ctx, bare); err != nil {
			return err
		}
	}
	// One that was being deleted has gone with its finalizers.
	if err := w.delete(ctx, new(metav1.DeletePropagationBackground), nil); err != nil && !crdobjects.IsAbsent(err, w.id) {
		return err
	}
	w.current = nil
	return nil
}

func (w *rawWriter) delete(ctx context.Context, policy *metav1.DeletionPropagation, answer any) error {
	options, err := json.Marshal(metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(w.current.GetUID())), PropagationPolicy: policy})
	if err != nil {
		return err
	}
	return crdobjects.Do(ctx, w.host.Request(http.MethodDelete, w.crd, oldcrds.RawVersion, w.id).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(options), answer)
}

func (w *rawWriter) put(ctx context.Context, obj *unstructured.Unstructured, subresource ...string) error {
	return w.send(ctx, w.host.Request(http.MethodPut, w.crd, oldcrds.RawVersion, w.id).SubResource(subresource...), obj)
}

// send writes obj without the metadata that only the cluster may set.
func (w *rawWriter) send(ctx context.Context, request *rest.Request, obj *unstructured.Unstructured) error {
	obj = &unstructured.Unstructured{Object: writable(obj)}
	if w.current != nil {
		obj.SetResourceVersion(w.current.GetResourceVersion())
	}
	if len(obj.GetManagedFields()) == 0 {
		// An empty list would mean "as they are".
		obj.SetManagedFields([]metav1.ManagedFieldsEntry{{}})
	}
	body, err := obj.MarshalJSON()
	if err != nil {
		return err
	}
	w.current = &unstructured.Unstructured{}
	return crdobjects.Do(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body), w.current)
}

// writable returns a copy of what a client can write of an object.
func writable(obj *unstructured.Unstructured) map[string]any {
	tree := maps.Clone(obj.Object)
	metadata, _ := tree["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		delete(metadata, name)
	}
	tree["metadata"] = metadata
	return tree
}

func isSpec(field string) bool {
	return field != "apiVersion" && field != "kind" && field != "metadata" && field != "status"
}

func specOf(obj *unstructured.Unstructured) map[string]any {
	spec := maps.Clone(obj.Object)
	maps.DeleteFunc(spec, func(name string, _ any) bool { return !isSpec(name) })
	return spec
}
