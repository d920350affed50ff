// Package validation checks WorkerPools in their hub form, so that no version is
// a way around another's limits. Errors use the field paths of v1.
package validation

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/pkg/apis/workloads"
)

// The published schemas state the same bounds; a test holds the two together.
const (
	maxReplicas             = 10000
	maxContainers           = 32
	maxMetrics              = 16
	maxStabilizationSeconds = 3600
)

var (
	strategies    = []workloads.Strategy{workloads.StrategyRollingUpdate, workloads.StrategyRecreate}
	resourceNames = []workloads.ResourceName{workloads.ResourceCPU, workloads.ResourceMemory}
)

// ValidateWorkerPool returns everything that is wrong with a pool's spec.
func ValidateWorkerPool(pool *workloads.WorkerPool) field.ErrorList {
	spec, path := &pool.Spec, field.NewPath("spec")
	errs := inRange(spec.Replicas, 0, maxReplicas, path.Child("replicas"))
	if !slices.Contains(strategies, spec.Strategy) {
		errs = append(errs, field.NotSupported(path.Child("strategy"), spec.Strategy, strategies))
	}
	errs = append(errs, validateTemplate(&spec.Template, path.Child("template"))...)
	if spec.Autoscaling != nil {
		errs = append(errs, validateAutoscaling(spec.Autoscaling, path.Child("autoscaling"))...)
	}
	return errs
}

// ValidateWorkerPoolStatus returns everything that is wrong with a pool's status.
func ValidateWorkerPoolStatus(pool *workloads.WorkerPool) field.ErrorList {
	status, path := &pool.Status, field.NewPath("status")
	// Times are stored in whole seconds, and must be valid as stored.
	conditions := slices.Clone(status.Conditions)
	for i := range conditions {
		conditions[i].LastTransitionTime.Time = conditions[i].LastTransitionTime.Truncate(time.Second)
	}
	return slices.Concat(
		apivalidation.ValidateNonnegativeField(status.ObservedGeneration, path.Child("observedGeneration")),
		apivalidation.ValidateNonnegativeField(int64(status.Replicas), path.Child("replicas")),
		apivalidation.ValidateNonnegativeField(int64(status.ReadyReplicas), path.Child("readyReplicas")),
		apivalidation.ValidateNonnegativeField(int64(status.UpdatedReplicas), path.Child("updatedReplicas")),
		metavalidation.ValidateConditions(conditions, path.Child("conditions")),
	)
}

func validateTemplate(template *workloads.WorkerTemplate, path *field.Path) field.ErrorList {
	errs := metavalidation.ValidateLabels(template.Labels, path.Child("labels"))
	if _, ok := template.Labels[workloads.PoolLabel]; ok {
		errs = append(errs, field.Forbidden(path.Child("labels").Key(workloads.PoolLabel), "this label is set from the pool's name: remove it"))
	}
	path = path.Child("containers")
	switch count := len(template.Containers); {
	case count == 0:
		return append(errs, field.Required(path, ""))
	case count > maxContainers:
		return append(errs, field.TooMany(path, count, maxContainers))
	}
	for i := range template.Containers {
		c := &template.Containers[i]
		errs = append(errs, validateContainer(c, path.Index(i))...)
		if c.Name != "" && slices.ContainsFunc(template.Containers[:i], func(earlier workloads.Container) bool { return earlier.Name == c.Name }) {
			errs = append(errs, field.Duplicate(path.Index(i).Child("name"), c.Name))
		}
	}
	return errs
}

func validateContainer(c *workloads.Container, path *field.Path) field.ErrorList {
	errs := validateName(c.Name, validation.IsDNS1123Label, path.Child("name"))
	if c.Image == "" {
		errs = append(errs, field.Required(path.Child("image"), ""))
	} else if strings.TrimSpace(c.Image) != c.Image {
		errs = append(errs, field.Invalid(path.Child("image"), c.Image, "must not begin or end with white space"))
	}
	seen := make(map[string]bool, len(c.Env))
	for i, variable := range c.Env {
		namePath := path.Child("env").Index(i).Child("name")
		errs = append(errs, validateName(variable.Name, validation.IsRelaxedEnvVarName, namePath)...)
		if seen[variable.Name] {
			errs = append(errs, field.Duplicate(namePath, variable.Name))
		}
		seen[variable.Name] = true
	}
	return append(errs, validateResources(&c.Resources, path.Child("resources"))...)
}

func validateName(name string, check func(string) []string, path *field.Path) field.ErrorList {
	if name == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	var errs field.ErrorList
	for _, problem := range check(name) {
		errs = append(errs, field.Invalid(path, name, problem))
	}
	return errs
}

func validateResources(resources *workloads.Resources, path *field.Path) field.ErrorList {
	errs := append(validateResourceList(resources.Requests, path.Child("requests")), validateResourceList(resources.Limits, path.Child("limits"))...)
	for _, name := range resourceNames {
		request, requested := resources.Requests[name]
		if limit, limited := resources.Limits[name]; requested && limited && request.Cmp(limit) > 0 {
			errs = append(errs, field.Invalid(path.Child("requests", string(name)), request.String(), fmt.Sprintf("must be at most the %s limit of %s", name, limit.String())))
		}
	}
	return errs
}

func validateResourceList(list workloads.ResourceList, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if quantity := list[name]; !slices.Contains(resourceNames, name) {
			errs = append(errs, field.NotSupported(path, name, resourceNames))
		} else if quantity.Sign() < 0 {
			errs = append(errs, field.Invalid(path.Child(string(name)), quantity.String(), "must not be negative"))
		} else {
			errs = append(errs, validateMagnitude(quantity, path.Child(string(name)))...)
		}
	}
	return errs
}

// validateMagnitude refuses what a quantity cannot print: 1000E would read back as 1.
func validateMagnitude(quantity resource.Quantity, path *field.Path) field.ErrorList {
	// The parser turns 8Ei and more into exactly this.
	if quantity.CmpInt64(math.MaxInt64) >= 0 {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "must be less than 2^63-1")}
	}
	return nil
}

func validateAutoscaling(rule *workloads.Autoscaling, path *field.Path) field.ErrorList {
	errs := inRange(rule.MinReplicas, 1, maxReplicas, path.Child("minReplicas"))
	if rule.MaxReplicas == 0 {
		errs = append(errs, field.Required(path.Child("maxReplicas"), validation.InclusiveRangeError(1, maxReplicas)))
	} else if maxErrs := inRange(rule.MaxReplicas, 1, maxReplicas, path.Child("maxReplicas")); maxErrs != nil {
		errs = append(errs, maxErrs...)
	} else if rule.MaxReplicas < rule.MinReplicas {
		errs = append(errs, field.Invalid(path.Child("maxReplicas"), rule.MaxReplicas, fmt.Sprintf("must be at least the minimum, %d", rule.MinReplicas)))
	}
	if seconds := rule.ScaleDownStabilizationSeconds; seconds != nil {
		errs = append(errs, inRange(*seconds, 0, maxStabilizationSeconds, path.Child("scaleDownStabilizationSeconds"))...)
	}
	if len(rule.Metrics) > maxMetrics {
		return append(errs, field.TooMany(path.Child("metrics"), len(rule.Metrics), maxMetrics))
	}
	for i, metric := range rule.Metrics {
		errs = append(errs, validateMetric(metric, path.Child("metrics").Index(i))...)
	}
	return errs
}

func validateMetric(metric workloads.Metric, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if metric.Resource == "" {
		errs = append(errs, field.Required(path.Child("resource"), ""))
	} else if !slices.Contains(resourceNames, metric.Resource) {
		errs = append(errs, field.NotSupported(path.Child("resource"), metric.Resource, resourceNames))
	}
	switch utilization, value := metric.AverageUtilization, metric.AverageValue; {
	case utilization == nil && value == nil:
		errs = append(errs, field.Required(path, "set one of averageUtilization and averageValue"))
	case utilization != nil && value != nil:
		errs = append(errs, field.Forbidden(path, "set only one of averageUtilization and averageValue"))
	case utilization != nil && *utilization < 1:
		errs = append(errs, field.Invalid(path.Child("averageUtilization"), *utilization, "must be at least 1"))
	case value != nil && value.Sign() <= 0:
		errs = append(errs, field.Invalid(path.Child("averageValue"), new(*value).String(), "must be greater than 0"))
	case value != nil:
		errs = append(errs, validateMagnitude(*value, path.Child("averageValue"))...)
	}
	return errs
}

func inRange(value, low, high int32, path *field.Path) field.ErrorList {
	if value < low || value > high {
		return field.ErrorList{field.Invalid(path, value, validation.InclusiveRangeError(int(low), int(high)))}
	}
	return nil
}
