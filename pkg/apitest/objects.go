package apitest

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/authoring/arbitrary"
	"github.com/strata/strata/internal/kind"
)

// checkConversions draws objects at each version, and sends each through every version.
func (p *proof) checkConversions() {
	before := len(p.found.lines)
	var refusal field.ErrorList
	for i, version := range p.Kind.VersionNames() {
		r := rand.New(rand.NewPCG(p.options.Seed, uint64(i)))
		var warnings []string
		converted := 0
		for range p.options.Objects {
			p.guard("an object drawn at "+version, func() error {
				drawn, err := p.drawAndCheckView(r, version)
				if len(drawn.Problems) > 0 && (refusal == nil || len(drawn.Problems) < len(refusal)) {
					refusal = drawn.Problems
				}
				if err != nil || len(drawn.Problems) > 0 {
					return err
				}
				if warnings = append(warnings, drawn.Warnings...); len(drawn.Warnings) == 0 {
					converted++
				}
				p.valid = append(p.valid, p.sampleOf(drawn.Hub, version))
				return nil
			})
		}
		// A failed step loses nothing, so nothing else would show that it never works.
		if converted == 0 && len(warnings) > 0 {
			p.fail(version, "", fmt.Sprintf("every random object got a Warning (%s): mend the step, or %s", warnings[0], fillHelp))
		}
	}
	coverage := map[string]*arbitrary.Coverage{}
	for _, version := range p.Kind.VersionNames() {
		if p.crd == nil {
			coverage[version] = p.NewCoverage(version)
		}
		for _, s := range p.valid {
			p.guard(trip("hub", version), func() error { return p.checkHub(s.hub, version, coverage[version]) })
		}
	}
	// A broken converter also leaves fields empty, and has been named already.
	if len(p.found.lines) == before {
		p.checkCoverage(coverage, refusal)
	}
}

// sampleOf chooses a Go kind's richest version, as Fill may have set what the drawn one cannot show.
func (p *proof) sampleOf(hub kind.Object, drawnAt string) sample {
	if p.crd == nil {
		return sample{hub, p.Kind.Versions[0].Name}
	}
	return sample{hub, drawnAt}
}

// drawAndCheckView returns a hub object, or what validation has against it.
func (p *proof) drawAndCheckView(r *rand.Rand, version string) (drawn arbitrary.Draw, err error) {
	fill := func(obj kind.Object) {
		for _, filler := range p.options.Fill {
			if filler.isFor(p.Kind) {
				filler.fill(obj, r)
			}
		}
	}
	if p.crd != nil {
		drawn, err = p.crd.Draw(r, version, fill)
	} else {
		drawn, err = p.Draw(r, version)
	}
	if err != nil || drawn.Hub == nil {
		return drawn, err
	}
	if len(drawn.Problems) == 0 {
		p.guard(trip(version, "hub"), func() error { return p.checkView(drawn.View, version) })
	}
	if p.crd == nil {
		drawn.Hub = deepCopy(drawn.Hub)
		fill(drawn.Hub)
		drawn.Problems = p.Validate(drawn.Hub)
	}
	return drawn, nil
}

const fillHelp = "give valid values with apitest.Fill"

func (p *proof) checkCoverage(coverage map[string]*arbitrary.Coverage, refusal field.ErrorList) {
	if len(p.valid) == 0 {
		p.fail("", "", fmt.Sprintf("no random object was valid (%v): %s", refusal.ToAggregate(), fillHelp))
		return
	}
	for _, version := range p.Kind.VersionNames() {
		if coverage[version] == nil {
			continue
		}
		for _, path := range coverage[version].Unset() {
			if !slices.Contains(p.options.NeverSet, path) {
				p.fail(version, path, "was empty in every valid object, so it is untested: "+fillHelp+", or list it in NeverSet")
			}
		}
	}
}

// guard runs a check, and records its error, or a panic in the API's own code, as a finding.
func (p *proof) guard(where string, check func() error) {
	defer func() {
		if cause := recover(); cause != nil {
			p.fail(where, "", fmt.Sprintf("panic: %v, at %s", cause, panicSite()))
		}
	}()
	if err := check(); err != nil {
		p.fail(where, "", err.Error())
	}
}

// panicSite returns the innermost line outside the Go runtime, when called during a panic.
func panicSite() string {
	callers := make([]uintptr, 16)
	frames := goruntime.CallersFrames(callers[:goruntime.Callers(3, callers)])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}

func trip(from, through string) string { return from + " → " + through + " → " + from }

func deepCopy[T runtime.Object](obj T) T { return obj.DeepCopyObject().(T) }
