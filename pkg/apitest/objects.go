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
	"github.com/strata/strata/internal/kind/typed"
)

// checkConversions draws objects at each version, and sends each through every version.
func (p *proof) checkConversions() {
	before := len(p.found.lines)
	coverage := map[string]*arbitrary.Coverage{}
	for _, version := range p.Kind.VersionNames() {
		coverage[version] = p.NewCoverage(version)
	}
	var refusal field.ErrorList
	for i, version := range p.Kind.VersionNames() {
		r := rand.New(rand.NewPCG(p.options.Seed, uint64(i)))
		for range p.options.Objects {
			p.guard("an object drawn at "+version, func() error {
				hub, problems, err := p.drawAndCheckView(r, version)
				if len(problems) > 0 && (refusal == nil || len(problems) < len(refusal)) {
					refusal = problems
				}
				if err == nil && len(problems) == 0 {
					p.valid = append(p.valid, hub)
				}
				return err
			})
		}
	}
	for _, version := range p.Kind.VersionNames() {
		for _, hub := range p.valid {
			p.guard(trip("hub", version), func() error { return p.checkHub(hub, version, coverage[version]) })
		}
	}
	// A broken converter also leaves fields empty, and has been named already.
	if len(p.found.lines) == before {
		p.checkCoverage(coverage, refusal)
	}
}

// drawAndCheckView returns a hub object, or what validation has against it.
func (p *proof) drawAndCheckView(r *rand.Rand, version string) (kind.Object, field.ErrorList, error) {
	draw, err := p.Draw(r, version)
	if err != nil || draw.Hub == nil {
		return nil, draw.Problems, err
	}
	if len(draw.Problems) == 0 {
		p.guard(trip(version, "hub"), func() error { return p.checkView(draw.View, version) })
	}
	hub := deepCopy(draw.Hub)
	for _, filler := range p.options.Fill {
		if filler.hubType == typed.DeclarationOf(p.Kind).HubType {
			filler.fill(hub, r)
		}
	}
	return hub, p.Validate(hub), nil
}

func (p *proof) checkCoverage(coverage map[string]*arbitrary.Coverage, refusal field.ErrorList) {
	const help = "give valid values with apitest.Fill"
	if len(p.valid) == 0 {
		p.fail("", "", fmt.Sprintf("no random object was valid (%v): %s", refusal.ToAggregate(), help))
		return
	}
	for _, version := range p.Kind.VersionNames() {
		for _, path := range coverage[version].Unset() {
			if !slices.Contains(p.options.NeverSet, path) {
				p.fail(version, path, "was empty in every valid object, so it is untested: "+help+", or list it in NeverSet")
			}
		}
	}
}

// guard records an error or a panic of the API's own code.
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
