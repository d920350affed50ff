package main

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	apps "k8s.io/client-go/applyconfigurations/apps/v1"
	autoscaling "k8s.io/client-go/applyconfigurations/autoscaling/v2"
	core "k8s.io/client-go/applyconfigurations/core/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"

	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
)

const (
	poolKind = "WorkerPool"
	// poolLabel is what the selector in a pool's Scale looks for, and so how an
	// autoscaler finds the pool's pods.
	poolLabel = "workloads.strata.dev/pool"
)

func labelsOf(pool *workloadsv1.WorkerPool) map[string]string {
	return map[string]string{poolLabel: pool.Name}
}

func ownedBy(pool *workloadsv1.WorkerPool) *meta.OwnerReferenceApplyConfiguration {
	return meta.OwnerReference().
		WithAPIVersion(workloadsv1.SchemeGroupVersion.String()).WithKind(poolKind).WithName(pool.Name).WithUID(pool.UID).
		WithController(true).WithBlockOwnerDeletion(true)
}

func deploymentFor(pool *workloadsv1.WorkerPool) *apps.DeploymentApplyConfiguration {
	pod := core.PodSpec()
	for _, c := range pool.Spec.Template.Containers {
		container := core.Container().WithName(c.Name).WithImage(c.Image).WithCommand(c.Command...).
			WithResources(core.ResourceRequirements().WithRequests(quantities(c.Resources.Requests)).WithLimits(quantities(c.Resources.Limits)))
		for _, variable := range c.Env {
			container.WithEnv(core.EnvVar().WithName(variable.Name).WithValue(variable.Value))
		}
		pod.WithContainers(container)
	}
	strategy := apps.DeploymentStrategy().WithType(appsv1.DeploymentStrategyType(pool.Spec.Strategy))
	if pool.Spec.Strategy == workloadsv1.StrategyRollingUpdate {
		// These are the defaults, but only fields that we own go away with a change to Recreate.
		quarter := intstr.FromString("25%")
		strategy.WithRollingUpdate(apps.RollingUpdateDeployment().WithMaxSurge(quarter).WithMaxUnavailable(quarter))
	}
	return apps.Deployment(pool.Name, pool.Namespace).WithLabels(labelsOf(pool)).WithOwnerReferences(ownedBy(pool)).
		WithSpec(apps.DeploymentSpec().
			WithReplicas(*pool.Spec.Replicas).
			WithStrategy(strategy).
			WithSelector(meta.LabelSelector().WithMatchLabels(labelsOf(pool))).
			WithTemplate(core.PodTemplateSpec().WithLabels(pool.Spec.Template.Labels).WithLabels(labelsOf(pool)).WithSpec(pod)))
}

func quantities(list workloadsv1.ResourceList) corev1.ResourceList {
	converted := corev1.ResourceList{}
	for name, quantity := range list {
		converted[corev1.ResourceName(name)] = quantity
	}
	return converted
}

// autoscalerFor targets the pool and not its Deployment, so that the pool's
// replica count stays the only one that anybody sets.
func autoscalerFor(pool *workloadsv1.WorkerPool) *autoscaling.HorizontalPodAutoscalerApplyConfiguration {
	rule := pool.Spec.Autoscaling
	spec := autoscaling.HorizontalPodAutoscalerSpec().
		WithScaleTargetRef(autoscaling.CrossVersionObjectReference().WithAPIVersion(workloadsv1.SchemeGroupVersion.String()).WithKind(poolKind).WithName(pool.Name)).
		WithMinReplicas(*rule.MinReplicas).
		WithMaxReplicas(rule.MaxReplicas)
	for _, metric := range rule.Metrics {
		target := autoscaling.MetricTarget()
		if metric.AverageUtilization != nil {
			target.WithType(autoscalingv2.UtilizationMetricType).WithAverageUtilization(*metric.AverageUtilization)
		} else {
			target.WithType(autoscalingv2.AverageValueMetricType).WithAverageValue(*metric.AverageValue)
		}
		spec.WithMetrics(autoscaling.MetricSpec().WithType(autoscalingv2.ResourceMetricSourceType).
			WithResource(autoscaling.ResourceMetricSource().WithName(corev1.ResourceName(metric.Resource)).WithTarget(target)))
	}
	if seconds := rule.ScaleDownStabilizationSeconds; seconds != nil {
		spec.WithBehavior(autoscaling.HorizontalPodAutoscalerBehavior().WithScaleDown(autoscaling.HPAScalingRules().WithStabilizationWindowSeconds(*seconds)))
	}
	return autoscaling.HorizontalPodAutoscaler(pool.Name, pool.Namespace).WithLabels(labelsOf(pool)).WithOwnerReferences(ownedBy(pool)).WithSpec(spec)
}
