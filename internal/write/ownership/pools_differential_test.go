package ownership_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestPoolsAreManagedAsKubernetesWould(t *testing.T) {
	family{
		kind: workerPools(), home: v1, founder: worker("image: a"), pinned: "worker",
		draw: drawPool, translate: translatePool,
		// v1alpha1 has one field for a variable and its value, and one for a part of the metrics.
		lostRequired: func(content object) bool {
			return at(content, "spec", "autoscaling") != nil && at(content, "spec", "autoscaling", "maxReplicas") == nil
		},
		coarse: []string{"spec.env."}, coarseVersion: v1alpha1,
		ownsMore: func(before, after object, version string) bool {
			return version == v1alpha1 && (!onlyAddsAndRemoves(firstContainer(before)["env"], firstContainer(after)["env"]) ||
				asJSON(at(before, "spec", "autoscaling", "metrics")) != asJSON(at(after, "spec", "autoscaling", "metrics")))
		},
	}.compareWithKubernetes(t)
}

func at(content object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	return value
}

// move takes a field, if it is there, to a path in another object or the same.
func move(from object, name string, to object, path ...string) {
	if value, ok := from[name]; ok {
		delete(from, name)
		must(0, unstructured.SetNestedField(to, value, path...))
	}
}

func list(value any) []any {
	items, _ := value.([]any)
	return items
}

func fieldsOf(value any) object {
	fields, _ := value.(object)
	return fields
}

// onlyAddsAndRemoves reports whether the items that two lists share are equal, and new ones have a value.
func onlyAddsAndRemoves(before, after any) bool {
	return !slices.ContainsFunc(list(after), func(item any) bool {
		i := slices.IndexFunc(list(before), func(old any) bool { return nameOf(old) == nameOf(item) })
		return i >= 0 && asJSON(list(before)[i]) != asJSON(item) || i < 0 && fieldsOf(item)["value"] == nil
	})
}

// inMapOrder reports whether a map can say the same as a list of names and values: merging it adds no other order.
func inMapOrder(config, live any) bool {
	if config == nil {
		return true
	}
	byName := func(a, b any) int { return strings.Compare(nameOf(a).(string), nameOf(b).(string)) }
	return !slices.ContainsFunc(list(config), func(item any) bool { return fieldsOf(item)["value"] == nil }) &&
		slices.IsSortedFunc(list(config), byName) && slices.IsSortedFunc(list(overlay(live, config)), byName)
}

func firstContainer(content object) object {
	if containers := list(at(content, "spec", "template", "containers")); len(containers) > 0 {
		return fieldsOf(containers[0])
	}
	return nil
}

func drawPool(d dice) object {
	container := func() object {
		quantities := func(values ...any) object {
			return d.some(object{"cpu": d.oneOf(values...), "memory": d.oneOf(values...)})
		}
		return d.some(object{
			"image":     d.oneOf("a", "b"),
			"command":   d.oneOf([]any{"x"}, []any{"y", "x"}),
			"env":       d.items("XYZ", func() object { return object{"value": d.oneOf("1", "1", "2", nil)} }),
			"resources": d.some(object{"requests": quantities("1", "2"), "limits": d.oneOf(nil, quantities("3", "4"))}),
		})
	}
	containers := []any{mergePatch(container(), object{"name": "worker"})}
	if d.IntN(3) == 0 {
		containers = append(containers, d.items("st", func() object { return mergePatch(container(), object{"image": "a"}) })...)
	}
	template := mergePatch(d.some(object{"labels": d.some(object{"tier": d.oneOf("a", "b")})}), object{"containers": containers})
	target := func(percent int) object { return object{"resource": "cpu", "averageUtilization": percent} }
	autoscaling := mergePatch(d.some(object{
		"minReplicas":                   d.oneOf(1, 2),
		"scaleDownStabilizationSeconds": d.oneOf(nil, 0, 60),
		"metrics":                       d.oneOf([]any{target(50)}, []any{target(70)}, []any{target(60), object{"resource": "memory", "averageValue": "1Gi"}}),
	}), object{"maxReplicas": d.oneOf(5, 5, 6)})
	spec := d.some(object{"replicas": d.oneOf(0, 1, 2), "autoscaling": autoscaling})
	if d.IntN(4) > 0 {
		spec["template"] = template
	}
	if d.IntN(4) > 0 {
		spec["strategy"] = d.oneOf("RollingUpdate", "RollingUpdate", "Recreate")
	}
	config := d.some(object{"metadata": d.some(object{"labels": d.some(object{"team": d.oneOf("a", "b")})})})
	if len(spec) > 0 {
		config["spec"] = spec
	}
	return config
}

func translatePool(config, live object, version string) object {
	spec, container := fieldsOf(config["spec"]), firstContainer(config)
	template, rule := fieldsOf(spec["template"]), fieldsOf(spec["autoscaling"])
	if len(list(template["containers"])) > 1 || rule["scaleDownStabilizationSeconds"] != nil {
		return nil
	}
	delete(spec, "template")
	if version == v1beta1 {
		if move(template, "labels", spec, "podLabels"); container != nil {
			spec["container"] = container
		}
		return config
	}
	liveMetrics := list(at(live, "spec", "autoscaling", "metrics"))
	// The strategy has another default here.
	if spec["strategy"] == nil || template["labels"] != nil || at(container, "resources", "limits") != nil ||
		len(list(rule["metrics"])) > 1 || rule["metrics"] != nil && len(liveMetrics) > 1 || !inMapOrder(container["env"], firstContainer(live)["env"]) {
		return nil
	}
	delete(spec, "autoscaling")
	move(spec, "replicas", spec, "size")
	move(container, "image", spec, "image")
	move(container, "command", spec, "command")
	for _, variable := range list(container["env"]) {
		move(fieldsOf(variable), "value", spec, "env", nameOf(variable).(string))
	}
	move(fieldsOf(at(container, "resources", "requests")), "cpu", spec, "cpu")
	move(fieldsOf(at(container, "resources", "requests")), "memory", spec, "memory")
	move(rule, "minReplicas", spec, "minSize")
	move(rule, "maxReplicas", spec, "maxSize")
	for _, metric := range list(rule["metrics"]) {
		move(fieldsOf(metric), "averageUtilization", spec, "targetCPUUtilizationPercentage")
	}
	return config
}
