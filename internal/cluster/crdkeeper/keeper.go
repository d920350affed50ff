// Package crdkeeper connects a cluster's CRDs to the conversion webhook, and keeps them connected.
//
// A loop that only repaired spec.conversion would be too late, because kube-apiserver prunes fields from
// the moment that a CRD has the strategy None. So the conversion is set by admission: every write that
// would change it is reviewed, and gets the webhook's own. No field manager owns what admission sets, and
// a dry run shows it too, so Helm and Flux meet no conflict and see no drift.
//
// To take over a CRD that is there already, the keeper sends an empty patch through that same review.
// The conversion therefore changes only once kube-apiserver has reached the webhook.
package crdkeeper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/webhook"
)

const (
	crdResource        = "customresourcedefinitions"
	mutatingResource   = "mutatingwebhookconfigurations"
	validatingResource = "validatingwebhookconfigurations"

	syncTimeout = 30 * time.Second
	// syncPause is the least time between two passes over a CRD. It bounds the load if another writer disagrees.
	syncPause      = 100 * time.Millisecond
	retryInterval  = time.Second
	resyncInterval = 5 * time.Minute
)

type crd = apiextensionsv1.CustomResourceDefinition

// Keeper keeps the conversion and the webhook configurations of a catalog's CRDs. Any number may run at once.
type Keeper struct {
	Catalog *kind.Catalog
	Client  kubernetes.Interface
	CRDs    apiextensions.ApiextensionsV1Interface
	Live    webhook.LiveCRDs
	// Namespace, Service and Port say where kube-apiserver reaches the webhook.
	Namespace, Service string
	Port               int32
	CABundle           certsecret.CABundle
	// ShutdownDelay is how long a replica goes on serving after it is told to stop.
	ShutdownDelay time.Duration
	Log           *slog.Logger

	resources map[string]*resource
}

// resource is the state of one CRD's upkeep.
type resource struct {
	*Keeper
	kind *kind.Kind
	name string
	wake chan struct{}
	// oldPodsSeen is when checkRollout last found a pod of an earlier release.
	oldPodsSeen time.Time

	// configured is set once the webhook configurations have been written.
	configured atomic.Bool
	// connected says whether the last pass found the webhook's conversion and admission in place.
	connected atomic.Bool
}

// Start begins the upkeep, which changes nothing when ctx ends. It must precede the other methods.
func (k *Keeper) Start(ctx context.Context, running *sync.WaitGroup) {
	k.resources = map[string]*resource{}
	for _, each := range k.Catalog.Kinds {
		r := &resource{Keeper: k, kind: each, name: each.GroupResource().String(), wake: make(chan struct{}, 1)}
		k.resources[r.name] = r
		running.Go(func() { r.run(ctx) })
	}
}

// Enqueue asks for a pass over every CRD. The serving certificate calls it when it changes.
func (k *Keeper) Enqueue() {
	for _, r := range k.resources {
		r.enqueue()
	}
}

// Ready returns an error until every CRD has its webhook configurations. It does not wait for the
// conversion, because kube-apiserver can reach the webhook only through a pod that is ready.
func (k *Keeper) Ready() error {
	var errs []error
	for name, r := range k.resources {
		if !r.configured.Load() {
			errs = append(errs, fmt.Errorf("the webhook configurations of %s are not written yet: see the log", name))
		}
	}
	return errors.Join(errs...)
}

// Connected reports whether the cluster has the named CRD, and calls the webhook to convert and admit its objects.
func (k *Keeper) Connected(name string) bool { return k.resources[name].connected.Load() }

func (r *resource) enqueue() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *resource) run(ctx context.Context) {
	registration := r.Client.AdmissionregistrationV1().RESTClient()
	for _, informer := range []cache.SharedInformer{
		r.Live[r.name],
		webhook.WatchOne(ctx, registration, mutatingResource, r.configurationName(), &admissionregistrationv1.MutatingWebhookConfiguration{}),
		webhook.WatchOne(ctx, registration, validatingResource, r.configurationName(), &admissionregistrationv1.ValidatingWebhookConfiguration{}),
	} {
		// This fails only if the informer has stopped, and then so has the keeper.
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { r.enqueue() },
			UpdateFunc: func(_, _ any) { r.enqueue() },
			DeleteFunc: func(any) { r.enqueue() },
		})
	}

	lastProblem := ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		pause := resyncInterval
		if err := r.sync(ctx); err == nil {
			lastProblem = ""
		} else if pause = retryInterval; err.Error() != lastProblem && ctx.Err() == nil {
			lastProblem = err.Error()
			r.Log.Warn("The CRD is not connected to the webhook; trying again", "crd", r.name, "err", err)
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-time.After(pause):
		}
	}, syncPause)
}
