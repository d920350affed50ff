package ownership_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPipelinesAreManagedAsKubernetesWould(t *testing.T) {
	family{
		kind: pipelines(), home: v2, founder: "spec: {retention: 30}",
		draw: drawPipeline, translate: translatePipeline,
		// v1 has one field for a variable and its value, and one for the parts of the schedule.
		coarse: []string{"spec.env.", "spec.schedule"}, coarseVersion: v1,
		ownsMore: func(before, after object, version string) bool {
			return version == v1 && (!onlyAddsAndRemoves(at(before, "spec", "env"), at(after, "spec", "env")) ||
				asJSON(at(before, "spec", "schedule")) != asJSON(at(after, "spec", "schedule")))
		},
	}.compareWithKubernetes(t)
}

func drawPipeline(d dice) object {
	spec := d.some(object{
		"replicas":       d.oneOf(0, 1, 1),
		"mode":           d.oneOf("Fast", "Fast", "Safe"),
		"timeoutSeconds": d.oneOf(0, 90, 90),
		"schedule":       object{"minute": d.oneOf("5", "5", "6")},
		"key":            d.some(object{"size": d.oneOf(256, 256, 512), "algorithm": d.oneOf(nil, "RSA")}),
		"cache":          d.some(object{"path": d.oneOf("", "a", "a"), "shared": d.oneOf(nil, false)}),
		"tags":           d.oneOf([]any{"x"}, []any{"y", "x"}),
		"env":            d.items("XY", func() object { return object{"value": d.oneOf("1", "1", "2")} }),
		"endpoints":      d.items("pqr", func() object { return d.some(object{"port": d.oneOf(80, 80, 443), "tls": d.oneOf(nil, nil, true)}) }),
		"hooks":          d.oneOf([]any{object{"url": "a"}}, []any{object{"url": "b"}, object{"url": "a"}}),
	})
	if len(spec) == 0 {
		return object{}
	}
	return object{"spec": spec}
}

func translatePipeline(config, live object, version string) object {
	spec := fieldsOf(config["spec"])
	if version == v3 {
		move(spec, "replicas", spec, "workers")
		move(spec, "endpoints", spec, "network", "endpoints")
		return config
	}
	hasTLS := func(item any) bool { return fieldsOf(item)["tls"] != nil }
	// A map cannot show a variable without a value.
	if at(spec, "key", "algorithm") != nil || at(spec, "cache", "shared") != nil || slices.ContainsFunc(list(spec["endpoints"]), hasTLS) ||
		!inMapOrder(spec["env"], at(live, "spec", "env")) || spec["env"] != nil && !onlyAddsAndRemoves(nil, at(live, "spec", "env")) {
		return nil
	}
	move(spec, "replicas", spec, "size")
	move(spec, "endpoints", spec, "ports")
	move(fieldsOf(spec["key"]), "size", spec, "keySize")
	variables := list(spec["env"])
	delete(spec, "key")
	delete(spec, "env")
	for _, variable := range variables {
		move(fieldsOf(variable), "value", spec, "env", nameOf(variable).(string))
	}
	if mode, ok := spec["mode"].(string); ok {
		spec["mode"] = strings.ToLower(mode)
	}
	if minute := at(spec, "schedule", "minute"); minute != nil {
		spec["schedule"] = fmt.Sprint(minute, " * * * *")
	}
	if seconds := spec["timeoutSeconds"]; seconds != nil {
		delete(spec, "timeoutSeconds")
		spec["timeout"] = time.Duration(seconds.(int64) * int64(time.Second)).String()
	}
	return config
}
