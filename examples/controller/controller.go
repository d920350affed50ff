package main

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeinformers "k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/strata/strata/pkg/generated/clientset/versioned"
	"github.com/strata/strata/pkg/generated/informers/externalversions"
)

const workers = 4

type controller struct {
	kube   kubernetes.Interface
	strata versioned.Interface
	// queue holds the names of pools, which are also those of what they own.
	queue workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

func newController(kube kubernetes.Interface, strata versioned.Interface) *controller {
	return &controller{
		kube:   kube,
		strata: strata,
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
	}
}

// run reconciles a pool whenever it or something that it owns changes, until ctx is done.
func (c *controller) run(ctx context.Context) error {
	poolInformers := externalversions.NewSharedInformerFactory(c.strata, 0)
	ownedInformers := kubeinformers.NewSharedInformerFactoryWithOptions(c.kube, 0,
		kubeinformers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = poolLabel }))
	pools := poolInformers.Workloads().V1().WorkerPools()
	for _, informer := range []cache.SharedIndexInformer{
		pools.Informer(),
		ownedInformers.Apps().V1().Deployments().Informer(),
		ownedInformers.Autoscaling().V2().HorizontalPodAutoscalers().Informer(),
	} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    c.enqueue,
			UpdateFunc: func(_, obj any) { c.enqueue(obj) },
			DeleteFunc: c.enqueue,
		})
		if err != nil {
			return err
		}
	}
	poolInformers.Start(ctx.Done())
	ownedInformers.Start(ctx.Done())
	poolInformers.WaitForCacheSync(ctx.Done())
	klog.InfoS("Watching WorkerPools")

	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			c.work(ctx, func(name cache.ObjectName) error {
				pool, err := pools.Lister().WorkerPools(name.Namespace).Get(name.Name)
				if apierrors.IsNotFound(err) {
					return nil // The garbage collector removes what it owned.
				} else if err != nil {
					return err
				}
				return c.reconcile(ctx, pool)
			})
		})
	}
	<-ctx.Done()
	c.queue.ShutDown()
	running.Wait()
	return nil
}

func (c *controller) enqueue(obj any) {
	if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
		c.queue.Add(name)
	}
}

func (c *controller) work(ctx context.Context, handle func(cache.ObjectName) error) {
	for {
		name, shutdown := c.queue.Get()
		if shutdown {
			return
		}
		if err := handle(name); err != nil && ctx.Err() == nil {
			if !apierrors.IsConflict(err) {
				klog.ErrorS(err, "Cannot reconcile; will try again", "pool", name)
			}
			c.queue.AddRateLimited(name)
		} else {
			c.queue.Forget(name)
		}
		c.queue.Done(name)
	}
}
