package main

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
)

const (
	fieldManager = "workerpool-controller"
	// conditionReady is true when all the desired workers are up to date and ready.
	conditionReady = "Ready"
)

var applyOptions = metav1.ApplyOptions{FieldManager: fieldManager, Force: true}

// reconcile must not change pool, which the informer's cache shares.
func (c *controller) reconcile(ctx context.Context, pool *workloadsv1.WorkerPool) error {
	if pool.DeletionTimestamp != nil {
		return nil // A deletion in the foreground waits for its dependents to stay gone.
	}
	deployment, err := c.applyDeployment(ctx, pool)
	if err == nil {
		err = c.applyAutoscaler(ctx, pool)
	}
	status := statusOf(pool, deployment, err)
	if equality.Semantic.DeepEqual(status, pool.Status) {
		return err
	}
	updated := pool.DeepCopy()
	updated.Status = status
	_, statusErr := c.strata.WorkloadsV1().WorkerPools(pool.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{FieldManager: fieldManager})
	return errors.Join(err, statusErr)
}

func (c *controller) applyDeployment(ctx context.Context, pool *workloadsv1.WorkerPool) (*appsv1.Deployment, error) {
	deployments := c.kube.AppsV1().Deployments(pool.Namespace)
	existing, err := deployments.Get(ctx, pool.Name, metav1.GetOptions{})
	if err == nil && !metav1.IsControlledBy(existing, pool) {
		return nil, nameTaken("Deployment", pool)
	} else if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return deployments.Apply(ctx, deploymentFor(pool), applyOptions)
}

func (c *controller) applyAutoscaler(ctx context.Context, pool *workloadsv1.WorkerPool) error {
	autoscalers := c.kube.AutoscalingV2().HorizontalPodAutoscalers(pool.Namespace)
	existing, err := autoscalers.Get(ctx, pool.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	exists := err == nil
	owned := exists && metav1.IsControlledBy(existing, pool)
	switch wanted := pool.Spec.Autoscaling != nil; {
	case wanted && exists && !owned:
		return nameTaken("HorizontalPodAutoscaler", pool)
	case wanted:
		_, err = autoscalers.Apply(ctx, autoscalerFor(pool), applyOptions)
		return err
	case owned:
		return autoscalers.Delete(ctx, pool.Name, *metav1.NewPreconditionDeleteOptions(string(existing.UID)))
	default:
		return nil
	}
}

func nameTaken(kind string, pool *workloadsv1.WorkerPool) error {
	return fmt.Errorf("a %s named %s exists and does not belong to this pool: delete it, or give the pool another name", kind, pool.Name)
}

// statusOf describes a pool after an attempt to apply it. deployment is nil if
// that failed early.
func statusOf(pool *workloadsv1.WorkerPool, deployment *appsv1.Deployment, failure error) workloadsv1.WorkerPoolStatus {
	status := *pool.Status.DeepCopy()
	status.ObservedGeneration = pool.Generation
	ready := metav1.Condition{Type: conditionReady, Status: metav1.ConditionFalse, ObservedGeneration: pool.Generation}
	if failure != nil {
		ready.Reason, ready.Message = "ApplyFailed", failure.Error()
	} else {
		seen, desired := deployment.Status, *pool.Spec.Replicas
		status.Replicas, status.ReadyReplicas, status.UpdatedReplicas = seen.Replicas, seen.ReadyReplicas, seen.UpdatedReplicas
		ready.Reason, ready.Message = "Progressing", fmt.Sprintf("%d of %d workers are ready", seen.ReadyReplicas, desired)
		if seen.ObservedGeneration == deployment.Generation && seen.Replicas == desired && seen.UpdatedReplicas == desired && seen.ReadyReplicas == desired {
			ready.Status, ready.Reason = metav1.ConditionTrue, "WorkersReady"
		}
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}
