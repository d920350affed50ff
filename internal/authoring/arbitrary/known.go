package arbitrary

import (
	"fmt"
	"strings"
	"time"

	"github.com/strata/strata/internal/authoring/draw"
)

// wellKnown draws the Kubernetes types whose rules are not in their schemas.
func (d drawer) wellKnown(model string) (any, bool) {
	const meta = "apis.meta.v1."
	switch strings.TrimPrefix(model, "io.k8s.apimachinery.pkg.") {
	case "api.resource.Quantity":
		return fmt.Sprint(d.IntN(900), draw.Pick(d.Rand, "", "m", "Mi", "G")), true
	case "util.intstr.IntOrString":
		return draw.Pick[any](d.Rand, d.Int64N(100), fmt.Sprint(d.IntN(100), "%"), draw.Word(d.Rand)), true
	case "runtime.RawExtension":
		return map[string]any{draw.Word(d.Rand): draw.Word(d.Rand)}, true
	case meta + "Duration":
		return draw.Pick(d.Rand, time.Duration(d.IntN(100_000))*time.Millisecond, time.Duration(d.IntN(100))*time.Second, time.Duration(d.IntN(100))*time.Hour).String(), true
	case meta + "MicroTime":
		return strings.Replace(draw.Timestamp(d.Rand), "Z", ".123456Z", 1), true
	case meta + "ObjectMeta":
		return d.metadata(), true
	case meta + "LabelSelector":
		requirement := map[string]any{"key": draw.Word(d.Rand), "operator": "In", "values": []any{draw.Word(d.Rand)}}
		return map[string]any{"matchLabels": d.labels(), "matchExpressions": []any{requirement}[:d.IntN(2)]}, true
	case meta + "Condition":
		return map[string]any{
			"type": draw.Word(d.Rand), "status": draw.Pick(d.Rand, "True", "False", "Unknown"), "reason": draw.Word(d.Rand), "message": draw.CommonForm(d.Rand),
			"lastTransitionTime": draw.Timestamp(d.Rand), "observedGeneration": d.Int64N(3),
		}, true
	}
	return nil, false
}

func (d drawer) metadata() map[string]any {
	return map[string]any{"labels": d.labels(), "annotations": d.labels()}
}

func (d drawer) labels() map[string]any {
	labels := map[string]any{}
	for range d.IntN(3) {
		labels[draw.Word(d.Rand)] = draw.Word(d.Rand)
	}
	return labels
}
