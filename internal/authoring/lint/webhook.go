package lint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/internal/support/treediff"
)

const (
	webhookObjectsPerVersion = 100
	objectsPerReview         = 20
	// webhookTimePerCRD bounds a webhook that answers each request just in time.
	webhookTimePerCRD = 2 * time.Minute
)

// webhookComparison compares a webhook with the rules of one CRD, on random objects.
type webhookComparison struct {
	*resource
	webhook       *Webhook
	report        *Report
	errorCounters map[*version]func() func(jsonObject) int
	// examples holds, for each finding, the shortest object that has shown it.
	examples map[findingKey]example
	// accepted holds a text that the webhook takes, for each field in which it refused a random one.
	accepted map[*field]string
	failed   bool
}

// trip is a conversion, or with back set, one there and back.
type trip struct {
	from, to *version
	back     bool
}

type example struct {
	trip
	object     jsonObject
	size       int
	difference treediff.Difference
}

// compareWithWebhook returns an error only for an outage.
func (r *resource) compareWithWebhook(ctx context.Context, report *Report, webhook *Webhook) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTimePerCRD)
	defer cancel()
	t := &webhookComparison{resource: r, webhook: webhook, report: report,
		errorCounters: map[*version]func() func(jsonObject) int{}, examples: map[findingKey]example{}, accepted: map[*field]string{}}
	for i, from := range r.versions {
		t.errorCounters[from] = sync.OnceValue(from.errorCounter)
		objects := t.draw(from, uint64(i))
		for _, to := range r.versions {
			for batch := range slices.Chunk(objects, objectsPerReview) {
				if to == from {
					break
				}
				if err := t.compare(ctx, from, to, batch); err != nil {
					if ctx.Err() != nil {
						err = webhook.outage("did not convert the objects of %s within %v: see its log", r.CRD.Name, webhookTimePerCRD)
					}
					return err
				}
			}
		}
	}
	t.reportExamples(ctx)
	return nil
}

func (t *webhookComparison) draw(v *version, seed uint64) (objects []jsonObject) {
	generator, random := draw.New(v.root.Structural), rand.New(rand.NewPCG(1, seed))
	for i := range webhookObjectsPerVersion {
		// An object that is invalid in one place can still be compared, and tryObjects has warned of it.
		object, err := generator.Object(random)
		if object != nil {
			object["apiVersion"], object["kind"] = t.kind.GroupVersion(v.Name).String(), t.kind.Name
			metadata := object["metadata"].(jsonObject)
			if metadata["uid"] = fmt.Sprintf("00000000-0000-4000-8000-%012d", i); !t.kind.ClusterScoped {
				metadata["namespace"] = "default"
			}
			objects = append(objects, object)
		}
		if err != nil && i >= objectsPerReview {
			break
		}
	}
	return objects
}

// send returns the webhook's answers at the end of a trip. Like kube-apiserver, it sends objects with their defaults.
func (t *webhookComparison) send(ctx context.Context, way trip, objects ...jsonObject) ([]jsonObject, error) {
	var sent []jsonObject
	for _, object := range objects {
		sent = append(sent, way.from.withDefaults(object))
	}
	answers, err := t.webhook.convert(ctx, sent, t.kind.GroupVersion(way.to.Name).String())
	for _, answer := range answers {
		way.to.prune(answer)
	}
	if err == nil && way.back {
		return t.send(ctx, trip{from: way.to, to: way.from}, answers...)
	}
	return answers, err
}

func (way trip) end() *version {
	if way.back {
		return way.from
	}
	return way.to
}

// compare sends objects both there, and there and back.
func (t *webhookComparison) compare(ctx context.Context, from, to *version, objects []jsonObject) error {
	for _, way := range []trip{{from, to, false}, {from, to, true}} {
		answers, err := t.send(ctx, way, objects...)
		if errors.As(err, &outage{}) {
			return err
		} else if err != nil {
			if objects, answers, err = t.sendSingly(ctx, way, objects, err); err != nil {
				return err
			}
		}
		for i, object := range objects {
			t.observe(way, object, answers[i])
		}
		if len(objects) == 0 {
			break
		}
	}
	return nil
}

func (t *webhookComparison) observe(way trip, object, answer jsonObject) {
	size := len(toJSON(object))
	for s, difference := range t.differencesOf(way, object, answer) {
		// What shows in one direction is easier to follow than what shows on the way back.
		if old, known := t.examples[s]; !known || old.back && !way.back || old.back == way.back && size < old.size {
			t.examples[s] = example{way, object, size, difference}
		}
	}
}

func (t *webhookComparison) differencesOf(way trip, object, answer jsonObject) map[findingKey]treediff.Difference {
	var ours jsonObject
	hub, err := t.hub(object, way.from.Name)
	if err == nil {
		ours, err = viewdiff.Shown(t.kind, hub, way.end().Name)
	}
	if err != nil {
		t.report.add(roundTripFailed, t.CRD.Name, way.from.Name, "", fmt.Sprintf("the rules cannot convert a random object to %s: %v", way.end().Name, err))
		return nil
	}
	found := way.end().findDifferences(t.kind.Group, answer, ours)
	if !way.back {
		return found
	}
	// The rules bring every object back as it was, so whatever else the webhook brings is its loss.
	lost := map[findingKey]treediff.Difference{}
	for s, difference := range found {
		if s.check != webhookRespells {
			lost[findingKey{webhookLoses, s.path}] = difference
		}
	}
	return lost
}

// shrinkWhile shrinks an object for as long as holds is true of it. The object keeps its name and uid, and gets
// no more validation errors. It stops shrinking when ctx ends.
func (t *webhookComparison) shrinkWhile(ctx context.Context, v *version, object jsonObject, holds func(jsonObject) bool) jsonObject {
	countErrors := t.errorCounters[v]()
	known, apiVersion := countErrors(object), t.kind.GroupVersion(v.Name).String()
	return shrinkObject(object, func(smaller jsonObject) bool {
		return ctx.Err() == nil && checkIdentity(object, smaller, apiVersion) == nil && countErrors(smaller) <= known && holds(smaller)
	})
}

// sendAndCompare returns the differences for one object, and none if the webhook does not convert it.
func (t *webhookComparison) sendAndCompare(ctx context.Context, way trip, object jsonObject) map[findingKey]treediff.Difference {
	answers, err := t.send(ctx, way, object)
	if err != nil {
		return nil
	}
	return t.differencesOf(way, object, answers[0])
}

func (t *webhookComparison) reportExamples(ctx context.Context) {
	for _, s := range slices.SortedFunc(maps.Keys(t.examples), func(a, b findingKey) int { return cmp.Or(cmp.Compare(a.check, b.check), cmp.Compare(a.path, b.path)) }) {
		e := t.examples[s]
		if s.check == webhookRespells {
			t.report.add(s.check, t.CRD.Name, e.to.Name, s.path,
				"the webhook adds or drops a zero value here, or spells the value in its own way, where the rules keep what the client wrote: check that no client compares it as text")
			continue
		}
		if _, differs := t.examples[findingKey{webhookDiffers, s.path}]; e.back && differs {
			continue
		}
		object := t.shrinkWhile(ctx, e.from, e.object, func(smaller jsonObject) bool {
			difference, shows := t.sendAndCompare(ctx, e.trip, smaller)[s]
			if shows {
				e.difference = difference
			}
			return shows
		})
		theirs, ours := viewdiff.Brief(e.difference.Before), viewdiff.Brief(e.difference.After)
		var message string
		switch {
		case e.back && t.differsOnTheWay(ctx, e.trip, object):
			continue
		case e.back:
			message = fmt.Sprintf("after a trip through %s the webhook gives %s, and the rules keep %s, so clients will see what is lost today", e.to.Name, theirs, ours)
		case s.check == webhookLoses:
			message = fmt.Sprintf("from %s the webhook gives nothing, and the rules give %s, so clients will see what is lost today", e.from.Name, ours)
		default:
			message = fmt.Sprintf("from %s the webhook gives %s, and the rules give %s, so clients would read another object: mend the one that is wrong", e.from.Name, theirs, ours)
		}
		t.report.add(s.check, t.CRD.Name, e.end().Name, s.path, message+describeExample(object))
	}
}

// differsOnTheWay reports whether a loss on the way back follows from what is reported for the way there.
func (t *webhookComparison) differsOnTheWay(ctx context.Context, way trip, object jsonObject) bool {
	for s := range t.sendAndCompare(ctx, trip{from: way.from, to: way.to}, object) {
		if _, reported := t.examples[s]; reported && s.check != webhookRespells {
			return true
		}
	}
	return false
}

func describeExample(object jsonObject) string {
	object = runtime.DeepCopyJSON(object)
	delete(object["metadata"].(jsonObject), "uid")
	return fmt.Sprintf(". A smallest object that shows it is %.4000s", toJSON(object))
}
