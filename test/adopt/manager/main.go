// Command manager is a controller-runtime manager that runs through a move. It is
// a module of its own, so that Strata's does not depend on controller-runtime.
//
// It writes each Widget's status from its cache, at the version that needs
// conversion. A cache that falls behind, or keeps a resourceVersion from the other
// side, therefore shows as a status that stays behind.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func newWidget() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "parts.example.com/v1alpha1", "kind": "Widget"}}
}

func main() {
	flag.Parse()
	controllerlog.SetLogger(klog.Background())
	m, err := manager.New(config.GetConfigOrDie(), manager.Options{
		Metrics: metrics.Options{BindAddress: "0"},
		Client:  client.Options{Cache: &client.CacheOptions{Unstructured: true}},
	})
	if err != nil {
		log.Fatal(err)
	}
	reportDeletions := predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		fmt.Println("saw the deletion of", e.Object.GetName())
		return false
	}}
	// One worker would be kept busy by the counter alone.
	workers := controller.Options{MaxConcurrentReconciles: 2}
	err = builder.ControllerManagedBy(m).For(newWidget()).WithOptions(workers).WithEventFilter(reportDeletions).Complete(reconcile.Func(
		func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, client.IgnoreNotFound(observe(ctx, m.GetClient(), request))
		}))
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(m.Start(context.Background()))
}

func observe(ctx context.Context, c client.Client, request reconcile.Request) error {
	// A write would bring it to the current storage version.
	if request.Name == "ancient" {
		return nil
	}
	widget := newWidget()
	if err := c.Get(ctx, request.NamespacedName, widget); err != nil {
		return err
	}
	if observed, _, _ := unstructured.NestedInt64(widget.Object, "status", "observedGeneration"); observed >= widget.GetGeneration() {
		return nil
	}
	cached := widget.DeepCopy()
	if err := unstructured.SetNestedField(widget.Object, widget.GetGeneration(), "status", "observedGeneration"); err != nil {
		return err
	}
	// On a busy machine, an update of it would always lose to the writer.
	if request.Name == "counter" {
		return c.Status().Patch(ctx, widget, client.MergeFrom(cached))
	}
	return c.Status().Update(ctx, widget)
}
