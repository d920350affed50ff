package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/objectpath"
)

// A schema often says only "string" where the webhook's Go type parses the text, and
// one such field would keep most drawn objects from being compared. So when the
// webhook refuses an object, the comparison looks for the field and a text that it takes there.

// parsedTexts are a quantity, a duration, a time, base64, a schedule, an address and a YAML object.
var parsedTexts = []string{"1", "1s", "2024-01-02T03:04:05Z", "YQ==", "1 2 3 4 5", "example.com:80", "{}"}

// sendSingly takes objects that the webhook refused together, and returns those that it converts alone. Its error is an outage.
func (t *webhookComparison) sendSingly(ctx context.Context, way trip, objects []jsonObject, refusal error) (converted, answers []jsonObject, err error) {
	allAsTheyWere := true
	for _, object := range objects {
		answer, err := t.send(ctx, way, object)
		for err != nil && !errors.As(err, &outage{}) {
			allAsTheyWere = false
			mended := way.from.withTexts(object, t.accepted)
			if toJSON(mended) != toJSON(object) {
				object = mended
				answer, err = t.send(ctx, way, object)
			} else if t.failed || !t.explainRefusal(ctx, way, object, err) {
				break
			}
		}
		if errors.As(err, &outage{}) {
			return nil, nil, err
		} else if err == nil {
			converted, answers = append(converted, object), append(answers, answer[0])
		}
	}
	if allAsTheyWere {
		t.fail(way, fmt.Sprintf("the webhook %v when it is sent several objects, so clients could not list them: see its log", refusal))
	}
	return converted, answers, nil
}

// explainRefusal reports why an object is refused, and whether it has added a text to accepted.
func (t *webhookComparison) explainRefusal(ctx context.Context, way trip, object jsonObject, refusal error) bool {
	object = t.shrinkWhile(ctx, way.from, object, func(smaller jsonObject) bool {
		_, err := t.send(ctx, way, smaller)
		refused := err != nil && !errors.As(err, &outage{})
		if refused {
			refusal = err
		}
		return refused
	})
	var suspects []*field
	visitTexts(way.from.root, object, func(f *field, text string) string {
		if _, known := t.accepted[f]; !known && len(f.limits().Enum) == 0 && !slices.Contains(suspects, f) {
			suspects = append(suspects, f)
		}
		return text
	})
	countErrors := t.errorCounters[way.from]()
	for _, f := range suspects {
		for _, text := range parsedTexts {
			mended := way.from.withTexts(object, map[*field]string{f: text})
			if countErrors(mended) > countErrors(object) {
				continue
			}
			if _, err := t.send(ctx, way, mended); err == nil {
				t.accepted[f] = text
				t.report.add(webhookStricter, t.CRD.Name, way.from.Name, f.String(),
					fmt.Sprintf("the schema allows text here that the webhook cannot convert, though it takes %q: give the field a pattern or a format", text))
				return true
			}
		}
	}
	if ctx.Err() == nil {
		t.fail(way, fmt.Sprintf("the webhook %v, so clients could not read such an object: see its log%s", refusal, describeExample(object)))
	}
	return false
}

// fail reports a CRD's first failure alone, as the others mostly have its cause.
func (t *webhookComparison) fail(way trip, message string) {
	if t.failed {
		return
	}
	t.failed = true
	direction := "on the way to " + way.to.Name
	if way.back {
		direction += " and back"
	}
	t.report.add(webhookFailed, t.CRD.Name, way.from.Name, "", direction+", "+message)
}

// withTexts returns a copy of an object in which some fields have other texts.
func (v *version) withTexts(object jsonObject, texts map[*field]string) jsonObject {
	object = runtime.DeepCopyJSON(object)
	visitTexts(v.root, object, func(f *field, text string) string {
		if other, ok := texts[f]; ok {
			return other
		}
		return text
	})
	return object
}

// visitTexts replaces, in place, each string that the schema describes in a value of f.
func visitTexts(f *field, value any, replace func(*field, string) string) any {
	if f == nil {
		return value
	}
	switch value := value.(type) {
	case string:
		return replace(f, value)
	case []any:
		for i := range value {
			value[i] = visitTexts(f.element(), value[i], replace)
		}
	case jsonObject:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			value[name] = visitTexts(cmp.Or(f.element(), f.child(objectpath.Segment{Name: name})), value[name], replace)
		}
	}
	return value
}
