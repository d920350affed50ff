package lint

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/treediff"
)

const (
	// objectsPerVersion is few enough for a hook that runs before each commit.
	objectsPerVersion = 16
	// objectsPerRun is shared among the CRDs of a whole provider.
	objectsPerRun = 2000
	// versionsPerObject keeps the work on a CRD with many versions in proportion, as each trip converts to all of them.
	versionsPerObject = 4
)

// shareOfObjects returns how many objects to draw at each version.
func shareOfObjects(definitions []crdfiles.Definition) int {
	versions := 0
	for _, d := range definitions {
		if n := len(d.CRD.Spec.Versions); n > 1 {
			versions += n
		}
	}
	return min(max(objectsPerRun/max(versions, 1), 1), objectsPerVersion)
}

// tryObjects sends count random objects of each version through the other versions.
func (r *resource) tryObjects(report *Report, count int) {
	if len(r.versions) == 1 {
		return
	}
	// Expressions can be checked only by running them, so they get the full number of objects.
	if slices.ContainsFunc(r.steps, hasExpressions) {
		count = objectsPerVersion
	}
	// The objects take the versions in turn, so that each pair of versions is tried.
	turns := slices.Collect(slices.Chunk(r.versions, max(versionsPerObject, len(r.versions)/count+1)))
	hubs := map[string][]kind.Object{}
	for i, v := range r.versions {
		generator, random := draw.New(v.root.Structural), rand.New(rand.NewPCG(0, uint64(i)))
		for n := range count {
			content, err := generator.Object(random)
			if err != nil {
				if len(hubs[v.Name]) == 0 {
					report.add(noObjectTried, r.CRD.Name, v.Name, "", "no object of this version was tried, as "+err.Error())
				}
				break
			}
			hub, err := r.hub(content, v.Name)
			if err == nil {
				hubs[v.Name] = append(hubs[v.Name], hub)
				err = r.tryObject(hub, turns[n%len(turns)])
			}
			if err != nil {
				report.add(roundTripFailed, r.CRD.Name, v.Name, "", fmt.Sprintf("a random object %v. It is %.2000s", err, toJSON(content)))
				break
			}
		}
	}
	for _, step := range r.steps {
		if hasExpressions(step) {
			r.tryExpressions(report, step, hubs[step.From], hubs[step.To])
		}
	}
}

func hasExpressions(step convert.Step) bool {
	return slices.ContainsFunc(step.Rules, func(rule convert.Rule) bool { return rule.Forward != "" })
}

// tryExpressions checks each rule in CEL, with objects that were drawn at the two ends of its step.
func (r *resource) tryExpressions(report *Report, step convert.Step, atFrom, atTo []kind.Object) {
	forward, backward := r.roundTrips(atFrom, step.From, step.To), r.roundTrips(atTo, step.To, step.From)
	for _, rule := range step.Rules {
		if rule.Forward == "" {
			continue
		}
		from, to := rule.Paths()
		r.refuseMixing(report, rule.Line, expression{"forward", rule.Forward, step.From, step.To, from, to}, atFrom)
		r.refuseMixing(report, rule.Line, expression{"backward", rule.Backward, step.To, step.From, to, from}, atTo)
		// Failures in one direction alone are no fault, as those values may have no form at the other version.
		there, back := countReturns(forward, from, to), countReturns(backward, to, from)
		if there.tried+back.tried >= 4 && there.mostlyFail() && back.mostlyFail() {
			report.put(Finding{Check: ruleNotInverse, Resource: r.CRD.Name, Version: step.From, Path: rule.From.String(), File: r.ConversionFile, Line: rule.Line,
				Message: "forward and backward seldom undo each other, so most values would need a carrier: check both"})
		}
	}
}

func (r *resource) hub(content map[string]any, version string) (kind.Object, error) {
	content["apiVersion"], content["kind"] = r.kind.GroupVersion(version).String(), r.kind.Name
	hub, err := r.kind.Unmarshal([]byte(toJSON(content)), version)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return hub, nil
}

func (r *resource) tryObject(hub kind.Object, versions []*version) error {
	for _, v := range versions {
		view, err := r.kind.View(hub, v.Name)
		if err != nil {
			return fmt.Errorf("cannot be shown at %s: %w", v.Name, err)
		}
		stored, err := r.kind.Unmarshal([]byte(toJSON(view)), v.Name)
		if err != nil {
			return fmt.Errorf("cannot be stored at %s: %w", v.Name, err)
		}
		carrier.Strip(view, r.kind.Group)
		written, err := r.kind.Restore(view, v.Name, hub)
		if err != nil {
			return fmt.Errorf("cannot be written back at %s: %w", v.Name, err)
		}
		if !r.kind.SameContent(hub, stored) || !r.kind.SameContent(hub, written) {
			return fmt.Errorf("does not come back the same from %s", v.Name)
		}
	}
	return nil
}

// tripCount counts the values that had a form at another version, and those that came back from it.
type tripCount struct{ tried, returned int }

func (t tripCount) mostlyFail() bool { return t.tried == 0 || t.returned*2 < t.tried }

// roundTrip is an object as it was sent, as another version shows it, and as it comes back from there with no carrier.
type roundTrip struct{ sent, converted, returned jsonObject }

func (r *resource) roundTrips(hubs []kind.Object, from, to string) (trips []roundTrip) {
	for _, hub := range hubs {
		trip := roundTrip{sent: r.content(hub, from), converted: r.content(hub, to)}
		if view, err := r.kind.Visible(hub, to); err == nil {
			if back, err := r.kind.Hub(view); err == nil {
				trip.returned = r.content(back, from)
			}
		}
		trips = append(trips, trip)
	}
	return trips
}

// countReturns counts the trips on which the values at paths had a form at targets, and those on which they came back.
func countReturns(trips []roundTrip, paths, targets []objectpath.Path) (t tripCount) {
	for _, trip := range trips {
		if sent := valuesAt(trip.sent, paths...); len(sent) > 0 && len(valuesAt(trip.converted, targets...)) > 0 {
			if t.tried++; isPartOf(valuesAt(trip.returned, paths...), sent) {
				t.returned++
			}
		}
	}
	return t
}

// isPartOf reports whether values came back as they were sent. They may lose fields, as the other version may have no place for those.
func isPartOf(returned, sent []any) bool {
	return len(returned) == len(sent) && !slices.ContainsFunc(treediff.Compare(sent, returned), func(d treediff.Difference) bool { return d.Change != treediff.Removed })
}

// valuesAt returns the values at some paths beneath a JSON value. [*] stands for the values of a map too.
func valuesAt(value any, paths ...objectpath.Path) (values []any) {
	for _, path := range paths {
		fields, _ := value.(jsonObject)
		inner, _ := value.([]any)
		switch {
		case len(path) == 0:
			values = append(values, value)
			continue
		case path[0].Items == objectpath.FirstItem:
			inner = inner[:min(1, len(inner))]
		case path[0].Items == objectpath.EachItem:
			for _, name := range slices.Sorted(maps.Keys(fields)) {
				inner = append(inner, fields[name])
			}
		default:
			if field, found := fields[path[0].Name]; found {
				inner = []any{field}
			}
		}
		for _, part := range inner {
			values = append(values, valuesAt(part, path[1:])...)
		}
	}
	return values
}

// content returns what a version shows of an object, without its carriers, or nil.
func (r *resource) content(hub kind.Object, version string) jsonObject {
	content, _ := viewdiff.Shown(r.kind, hub, version)
	return content
}

// jsonObject is an object as JSON decodes it.
type jsonObject = map[string]any
