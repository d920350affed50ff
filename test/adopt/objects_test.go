//go:build e2e

package adopt

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

func widget(version, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: %s/%s, kind: Widget, metadata: {%s}, spec: {%s}}", group, version, metadata, spec)
}

// seed makes objects with all that a move must keep. Each Widget owns a ConfigMap of its name.
func (f *fixture) seed() {
	// This one stays stored at the old version.
	f.apply(strings.NewReplacer("storage: false", "storage: true", "storage: true\n    subresources", "storage: false\n    subresources").Replace(f.crds))
	f.eventually(func(ctx context.Context) error {
		_, err := f.Kubectl().WithStdin(widget("v1alpha1", "name: ancient", "size: 9")).Run(ctx, "apply", "--filename=-")
		return err
	})
	f.apply(f.crds)

	f.apply(widget("v1", "name: shared, finalizers: [example.com/keep]", "colour: red, tags: [a, b]"), "--server-side", "--field-manager=painter")
	f.apply(widget("v1alpha1", "name: shared", "size: 3"), "--server-side", "--field-manager=sizer")
	f.kubectl("patch", "widget", "shared", "--subresource=status", "--type=merge", `--patch={"status": {"phase": "Ready"}}`)
	f.apply(strings.Join([]string{
		widget("v1", "name: counter", "replicas: 0"),
		widget("v1", "name: ending, finalizers: [example.com/keep]", "replicas: 1"),
		widget("v1", "name: doomed, finalizers: [example.com/keep]", "replicas: 1"),
		widget("v1", "name: lingering, finalizers: [example.com/keep]", "replicas: 1"),
		"{apiVersion: " + group + "/v1, kind: Bin, metadata: {name: spare}, spec: {}}",
	}, "\n---\n"), "--server-side")
	f.kubectl("delete", "widget", "ending", "--wait=false")

	list, err := widgetsAt(f.Config, "v1").List(f.Context(), metav1.ListOptions{})
	f.check(err)
	var dependents []string
	for _, w := range list.Items {
		owner := fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: Widget, name: %s, uid: %s}]", w.GetAPIVersion(), w.GetName(), w.GetUID())
		dependents = append(dependents, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {dependent: yes-it-is}, %s}}", w.GetName(), owner))
		if w.GetName() == "shared" {
			dependents = append(dependents, widget("v1", "name: child, "+owner, "replicas: 1"))
		}
	}
	f.apply(strings.Join(dependents, "\n---\n"), "--server-side")
}

// wantDependents waits until those Widgets, and no others, have their ConfigMaps.
func (f *fixture) wantDependents(names string) {
	f.Helper()
	f.eventually(func(ctx context.Context) error {
		got, err := f.Kubectl().Run(ctx, "get", "configmaps", "--selector=dependent", "--output=jsonpath={.items[*].metadata.name}")
		if err == nil && got != names {
			err = fmt.Errorf("the dependents are %q, want %q", got, names)
		}
		return err
	})
}

const allDependents = "ancient counter doomed ending lingering shared"

// objects maps VERSION/NAME to an object without its resourceVersion.
type objects map[string]map[string]any

// snapshot returns all but the writer's object, once the manager is done with them.
func (f *fixture) snapshot() objects {
	f.Helper()
	var all objects
	f.eventually(func(ctx context.Context) error {
		all = objects{}
		for _, at := range [][2]string{{"v1", "widgets"}, {"v1alpha1", "widgets"}, {"v1", "bins"}} {
			list, err := dynamic.NewForConfigOrDie(f.Config).Resource(schema.GroupVersionResource{Group: group, Version: at[0], Resource: at[1]}).List(ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			for _, item := range list.Items {
				if item.GetName() == "counter" {
					continue
				}
				if err := isObserved(&item); err != nil {
					return err
				}
				item.SetResourceVersion("")
				all[at[0]+"/"+item.GetName()] = item.Object
			}
		}
		return nil
	})
	return all
}

// isObserved tells whether the manager has seen a Widget's last change. It leaves "ancient" alone.
func isObserved(item *unstructured.Unstructured) error {
	observed, _, _ := unstructured.NestedInt64(item.Object, "status", "observedGeneration")
	if item.GetKind() == "Widget" && item.GetName() != "ancient" && observed != item.GetGeneration() {
		return fmt.Errorf("the manager has observed generation %d of %s, which is at %d", observed, item.GetName(), item.GetGeneration())
	}
	return nil
}

func (f *fixture) wantObjects(want objects) {
	f.Helper()
	if diff := cmp.Diff(want, f.snapshot()); diff != "" {
		f.Errorf("the objects have changed (-before +after):\n%s", diff)
	}
}
