package lint

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/treediff"
)

const (
	// objectsPerVersion is few enough for a hook that runs before each commit.
	objectsPerVersion = 16
	// objectsPerRun is shared among the CRDs of a whole provider.
	objectsPerRun = 2000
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

// tryObjects sends count random objects of each version through every other.
func (r *resource) tryObjects(report *Report, count int) {
	if len(r.versions) == 1 {
		return
	}
	// Expressions are the author's own code, and only objects can judge them.
	for _, step := range r.steps {
		if slices.ContainsFunc(step.Rules, func(rule convert.Rule) bool { return rule.Forward != "" }) {
			count = objectsPerVersion
		}
	}
	hubs := map[string][]kind.Object{}
	for i, v := range r.versions {
		generator, random := draw.New(v.root.Structural), rand.New(rand.NewPCG(0, uint64(i)))
		for range count {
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
				err = r.tryObject(hub)
			}
			if err != nil {
				report.add(roundTripFailed, r.CRD.Name, v.Name, "", fmt.Sprintf("a random object %v. It is %.2000s", err, toJSON(content)))
				break
			}
		}
	}
	for _, step := range r.steps {
		for _, rule := range step.Rules {
			if rule.Forward == "" {
				continue
			}
			from, to := rule.Paths()
			r.refuseMixing(report, rule.Line, expression{"forward", rule.Forward, step.From, step.To, from, to}, hubs[step.From])
			r.refuseMixing(report, rule.Line, expression{"backward", rule.Backward, step.To, step.From, to, from}, hubs[step.To])
			// Bad values for one direction are no fault: they may have no form at the other version.
			there := r.roundTrips(hubs[step.From], step.From, from, step.To, to)
			back := r.roundTrips(hubs[step.To], step.To, to, step.From, from)
			if there.tried+back.tried >= 4 && there.seldom() && back.seldom() {
				report.put(Finding{Check: ruleNotInverse, Resource: r.CRD.Name, Version: step.From, Path: rule.From.String(), File: r.ConversionFile, Line: rule.Line,
					Message: "forward and backward seldom undo each other, so most values would need a carrier: check both"})
			}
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

func (r *resource) tryObject(hub kind.Object) error {
	for _, v := range r.versions {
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

// trips counts the values that had a form at another version, and those that came back from it.
type trips struct{ tried, returned int }

func (t trips) seldom() bool { return t.tried == 0 || t.returned*2 < t.tried }

// roundTrips sends a field's values there and back, with no carrier.
func (r *resource) roundTrips(hubs []kind.Object, from string, paths []objectpath.Path, to string, targets []objectpath.Path) (t trips) {
	valuesAt := func(hub kind.Object, version string, paths []objectpath.Path) (values []any) {
		for _, path := range paths {
			values = append(values, r.valuesAt(hub, version, path)...)
		}
		return values
	}
	for _, hub := range hubs {
		sent := valuesAt(hub, from, paths)
		view, err := r.kind.Visible(hub, to)
		if err != nil || len(sent) == 0 || len(valuesAt(hub, to, targets)) == 0 {
			continue
		}
		t.tried++
		if back, err := r.kind.Hub(view); err == nil && isPartOf(valuesAt(back, from, paths), sent) {
			t.returned++
		}
	}
	return t
}

// isPartOf lets values lose fields, as the other version may have no place for them.
func isPartOf(returned, sent []any) bool {
	return len(returned) == len(sent) && !slices.ContainsFunc(treediff.Compare(sent, returned), func(d treediff.Difference) bool { return d.Change != treediff.Removed })
}

// sameDefault converts an object that has only a's parents, to see whether a's default arrives as b's.
func (r *resource) sameDefault(c *crossing, a, b *field) bool {
	var content any = map[string]any{a.name(): a.Default.Object}
	for f := a.parent; f.parent != nil; f = f.parent {
		if f.parent.Type == "array" {
			content = []any{content}
		} else {
			content = map[string]any{f.name(): content}
		}
	}
	hub, err := r.hub(content.(map[string]any), c.source.Name)
	if err != nil {
		return false
	}
	want := runtime.DeepCopyJSONValue(b.Default.Object)
	defaulting.Default(want, b.Structural)
	return toJSON(r.valuesAt(hub, c.target.Name, b.path)) == toJSON([]any{want})
}

// valuesAt returns what a version shows at a path.
func (r *resource) valuesAt(hub kind.Object, version string, path objectpath.Path) []any {
	values := []any{nil}
	view, err := r.kind.View(hub, version)
	if err != nil || kjson.UnmarshalCaseSensitivePreserveInts([]byte(toJSON(view)), &values[0]) != nil {
		return nil
	}
	for _, segment := range path {
		var inner []any
		for _, value := range values {
			switch value := value.(type) {
			case []any:
				if segment.Items == objectpath.FirstItem {
					value = value[:min(1, len(value))]
				}
				inner = append(inner, value...)
			case map[string]any:
				for _, name := range slices.Sorted(maps.Keys(value)) {
					if name == segment.Name || segment == eachElement {
						inner = append(inner, value[name])
					}
				}
			}
		}
		values = inner
	}
	return values
}
