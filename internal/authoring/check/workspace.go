package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
)

const pollInterval = 200 * time.Millisecond

var namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

// workspace names the objects of one run, and sees that none of them stays.
type workspace struct {
	cluster   *cluster
	prefix    string
	namespace string
	temporary bool

	namespaceReady, namespaceMade bool
	copies                        int
	created                       []createdObject
}

// createdObject is an object that may exist because of this run.
type createdObject struct {
	client dynamic.ResourceInterface
	name   string
	label  string
}

func newWorkspace(c *cluster, namespace string) *workspace {
	w := &workspace{cluster: c, prefix: "strata-check-" + rand.String(8), namespace: namespace, namespaceReady: true}
	if namespace == "" {
		w.namespace, w.temporary, w.namespaceReady = w.prefix, true, false
	}
	return w
}

func (w *workspace) client(v *version) dynamic.ResourceInterface {
	resource := w.cluster.dynamic.Resource(v.groupVersion.WithResource(v.resource.Name))
	if v.resource.Namespaced {
		return resource.Namespace(w.namespace)
	}
	return resource
}

// prepare makes room for copies at v, and makes sure that they could be removed.
func (w *workspace) prepare(ctx context.Context, v *version) error {
	if v.resource.Namespaced && !w.namespaceReady {
		if err := w.makeNamespace(ctx); err != nil {
			return fmt.Errorf("cannot use a temporary namespace (name an existing one with -n): %w", err)
		}
		w.namespaceReady = true
	}
	return w.mayDelete(ctx, w.client(v))
}

// mayDelete asks for the dry run of a deletion, which is authorized before the name is looked up.
func (w *workspace) mayDelete(ctx context.Context, client dynamic.ResourceInterface) error {
	err := client.Delete(ctx, w.prefix, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("nothing was created, as it could not be removed: %w", err)
	}
	return nil
}

func (w *workspace) makeNamespace(ctx context.Context) error {
	client := w.cluster.dynamic.Resource(namespaces)
	if err := w.mayDelete(ctx, client); err != nil {
		return err
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetGroupVersionKind(namespaces.GroupVersion().WithKind("Namespace"))
	namespace.SetName(w.namespace)
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err := client.Create(context.WithoutCancel(ctx), namespace, metav1.CreateOptions{})
	w.namespaceMade = w.namespaceMade || !refused(err)
	// A server that stands alone has no namespace objects, and takes any name.
	if apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
		return nil
	}
	return err
}

// refused reports whether err is an answer that rules out any effect.
func refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code/100 == 4
}

// create names obj and sends it. The request outlives ctx: one that was cut off
// might create the object after it had been deleted.
func (w *workspace) create(ctx context.Context, v *version, obj *unstructured.Unstructured, send func(context.Context) error) error {
	w.copies++
	obj.SetName(fmt.Sprintf("%s-%d", w.prefix, w.copies))
	for deadline := time.Now().Add(requestTimeout); ; time.Sleep(pollInterval) {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := send(context.WithoutCancel(ctx))
		if !refused(err) {
			w.created = append(w.created, createdObject{w.client(v), obj.GetName(), v.resource.Name + "/" + obj.GetName()})
		}
		// A Pod is refused until a controller has given the new namespace its service account.
		if !w.namespaceMade || !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), `serviceaccount "default" not found`) || time.Now().After(deadline) {
			return err
		}
	}
}

// deleteCopies deletes the copies made so far, so that few exist at a time. It waits up to
// timeout for them to go, and returns an error for each one that stays.
func (w *workspace) deleteCopies(ctx context.Context, timeout time.Duration) (problems []error) {
	var staying []createdObject
	deadline := time.Now().Add(timeout)
	for _, m := range w.created {
		if err := m.remove(ctx, deadline); err != nil {
			staying = append(staying, m)
			problems = append(problems, fmt.Errorf("%s is left behind: %w", m.label, err))
		}
	}
	w.created = staying
	return problems
}

// remove repeats the deletion until it finds nothing, which needs no other permission.
func (m createdObject) remove(ctx context.Context, deadline time.Time) error {
	// Some kinds would orphan their dependents by default.
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err := m.client.Delete(ctx, m.name, options)
	for !apierrors.IsNotFound(err) {
		if err = m.client.Delete(ctx, m.name, options); apierrors.IsNotFound(err) {
			break
		}
		if time.Now().After(deadline) {
			return cmp.Or(err, errors.New("it was deleted, and waits for a finalizer"))
		}
		time.Sleep(pollInterval)
	}
	return nil
}

// clear removes everything that the run made. The cluster finishes deleting the namespace by itself.
func (w *workspace) clear(ctx context.Context) error {
	problems := w.deleteCopies(ctx, requestTimeout)
	if w.namespaceMade {
		if err := w.cluster.dynamic.Resource(namespaces).Delete(ctx, w.namespace, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			problems = append(problems, fmt.Errorf("the namespace %s is left behind: %w", w.namespace, err))
		}
	}
	return errors.Join(problems...)
}
