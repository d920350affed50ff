package crdkeeper

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errRollout = errors.New("the CRD keeps its conversion until the webhook's rollout is over, as the old pods may have no files for it")

// RolloutRule lets the webhook read its own Deployment.
func RolloutRule(program string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{appsv1.GroupName}, Resources: []string{"deployments"}, ResourceNames: []string{Name(program)}}
}

// checkRollout returns errRollout while a pod of an earlier release may still get requests from the Service.
func (r *resource) checkRollout(ctx context.Context) error {
	deployment, err := r.Client.AppsV1().Deployments(r.Namespace).Get(ctx, Name(r.Catalog.Name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		// This webhook does not run from the shipped manifests.
		return nil
	} else if err != nil {
		return err
	}
	if deployment.Status.Replicas > deployment.Status.UpdatedReplicas {
		r.oldPodsSeen = time.Now()
	}
	// A pod leaves that count as soon as it is told to stop, and then serves for its shutdown delay.
	if time.Since(r.oldPodsSeen) < retryInterval+r.ShutdownDelay+settleTime {
		return errRollout
	}
	return nil
}
