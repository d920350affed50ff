package convert

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Converter converts the objects of one CRD. It is safe for concurrent use.
type Converter struct {
	kind               schema.GroupKind
	versions           []*version
	byName             map[string]*version
	steps              []Step
	canFail, readsMeta bool
}

type version struct {
	name   string
	index  int
	schema *structuralschema.Structural
	shape  *shape
	edges  []*edge
	// isStorage is set for the CRD's storage version.
	isStorage bool
	// outward lists every edge that leads away from this version, nearest first.
	outward []*edge
	// joinedPlan is what anyPlan returns.
	joinedPlan struct {
		sync.Once
		shape *shape
	}
}

func (c *Converter) version(name string) *version {
	v := c.byName[name]
	if v == nil {
		panic(fmt.Sprintf("%s has no version %q", c.kind, name))
	}
	return v
}

// Has reports whether the CRD has a version.
func (c *Converter) Has(version string) bool { return c.byName[version] != nil }

// Steps returns every step: those of the Conversion, those given as functions, and
// then those that join the remaining versions to their neighbours, older to newer.
func (c *Converter) Steps() []Step { return c.steps }

// Compile checks a Conversion, which may be nil, and Go steps against a CRD's
// versions. It returns either a Converter or all the mistakes.
func Compile(kind schema.GroupKind, versions []Version, conversion *Conversion, functions ...FuncStep) (*Converter, []Mistake) {
	if conversion == nil {
		conversion = &Conversion{}
	}
	c := &compiler{Converter: &Converter{kind: kind, byName: map[string]*version{}}, file: conversion.File}
	for _, v := range slices.SortedFunc(slices.Values(versions), func(a, b Version) int { return compareVersions(a.Name, b.Name) }) {
		compiled := &version{name: v.Name, index: len(c.versions), schema: v.Schema, shape: newRootShape(v.Schema), isStorage: v.Storage}
		c.versions, c.byName[v.Name] = append(c.versions, compiled), compiled
	}
	for _, step := range conversion.Steps {
		if e := c.join(step); e != nil {
			c.compileRules(e, step.Rules)
		}
	}
	c.file = ""
	for _, step := range functions {
		c.addFunctions(step)
	}
	if len(c.mistakes) > 0 {
		return nil, c.mistakes
	}
	for i := 1; i < len(c.versions); i++ {
		if !c.versions[i-1].reaches(c.versions[i]) {
			c.join(Step{From: c.versions[i-1].name, To: c.versions[i].name})
		}
	}
	for _, v := range c.versions {
		v.outward = v.walk()
	}
	for _, step := range c.steps {
		c.route(c.version(step.From), c.version(step.To))[0].mapFields(step.Rules)
	}
	c.identifyItems(c.keyed)
	c.findReversals()
	for _, v := range c.versions {
		for _, e := range v.edges {
			e.scopeStandIns()
			e.makePlan()
		}
	}
	return c.Converter, nil
}

type compiler struct {
	*Converter
	file     string
	keyed    []keyedList
	mistakes []Mistake
	// computing holds both directions of each rule that computes a value from that value alone.
	computing [][2]*move
}

func (c *compiler) fail(line int, v *version, path Path, format string, args ...any) {
	mistake := Mistake{File: c.file, Line: line, Path: path.String(), Message: fmt.Sprintf(format, args...)}
	if v != nil {
		mistake.Version = v.name
	}
	c.mistakes = append(c.mistakes, mistake)
}

// join adds a step, and returns its forward edge or nil.
func (c *compiler) join(step Step) *edge {
	fromName, toName, line := step.From, step.To, step.Line
	var names []string
	for _, v := range c.versions {
		names = append(names, v.name)
	}
	for _, name := range slices.Compact([]string{fromName, toName}) {
		if c.byName[name] == nil {
			c.fail(line, &version{name: name}, nil, "a step names the version %q, which %s does not have%s", name, c.kind.Kind, didYouMean(name, names))
		}
	}
	from, to := c.byName[fromName], c.byName[toName]
	switch {
	case from == nil || to == nil:
		return nil
	case from == to:
		c.fail(line, from, nil, "a step from %s to itself is a cycle; name two versions", fromName)
		return nil
	case slices.ContainsFunc(from.edges, func(e *edge) bool { return e.to == to }):
		c.fail(line, from, nil, "a second step between %s and %s makes a cycle; a step works both ways, so make the two into one", fromName, toName)
		return nil
	case from.reaches(to):
		c.fail(line, from, nil, "the step from %s to %s makes a cycle, as other steps already join the two; remove one of them", fromName, toName)
		return nil
	}
	forward := &edge{from: from, to: to, sources: &claims{}, targets: &claims{}}
	forward.back = &edge{from: to, to: from, sources: &claims{}, targets: &claims{}, back: forward}
	from.edges, to.edges, c.steps = append(from.edges, forward), append(to.edges, forward.back), append(c.steps, step)
	return forward
}

func (c *compiler) addFunctions(step FuncStep) {
	if step.Forward == nil || step.Backward == nil {
		c.fail(0, nil, nil, "the step from %s to %s needs a function for each direction", step.From, step.To)
	} else if e := c.join(Step{From: step.From, To: step.To}); e != nil {
		e.function, e.back.function = step.Forward, step.Backward
		c.canFail, c.readsMeta = true, true
	}
}

func (v *version) walk() []*edge {
	edges := slices.Clone(v.edges)
	for i := 0; i < len(edges); i++ {
		for _, e := range edges[i].to.edges {
			if e != edges[i].back {
				edges = append(edges, e)
			}
		}
	}
	return edges
}

func (v *version) reaches(other *version) bool {
	return slices.ContainsFunc(v.walk(), func(e *edge) bool { return e.to == other })
}

func (e *edge) makePlan() {
	if e.function != nil {
		e.plan = newPlan(e.to.shape, nil, nil, nil, hints{converted: true})
		return
	}
	slices.SortStableFunc(e.moves, func(a, b *move) int { return len(a.to) - len(b.to) })
	e.plan = newPlan(e.to.shape, e.from.shape, e.sources, e.targets, hints{})
}

var versionName = regexp.MustCompile(`^v(\d+)(?:(alpha|beta)(\d+))?$`)

// compareVersions orders by age: v1alpha1, v1beta1, v1, v2alpha1, v2, and then
// other names. Kubernetes orders by priority, which puts v2alpha1 before v1.
func compareVersions(a, b string) int {
	rank := func(name string) []int {
		parts := versionName.FindStringSubmatch(name)
		if parts == nil {
			return []int{1}
		}
		major, _ := strconv.Atoi(parts[1])
		minor, _ := strconv.Atoi(parts[3])
		return []int{0, major, slices.Index([]string{"alpha", "beta", ""}, parts[2]), minor}
	}
	return cmp.Or(slices.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}
