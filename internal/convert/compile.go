package convert

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Compile checks a Conversion, which may be nil, and Go steps against a CRD's
// versions. It returns either a Converter or all the mistakes.
func Compile(kind schema.GroupKind, versions []Version, conversion *Conversion, functions ...FuncStep) (*Converter, []Mistake) {
	if conversion == nil {
		conversion = &Conversion{}
	}
	c := &compiler{Converter: &Converter{kind: kind, byName: map[string]*version{}}, file: conversion.File}
	for _, v := range slices.SortedFunc(slices.Values(versions), func(a, b Version) int { return compareVersions(a.Name, b.Name) }) {
		compiled := &version{name: v.Name, index: len(c.versions), schema: v.Schema, root: newRootSchema(v.Schema), isStorage: v.Storage}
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
		v.outward = v.outwardEdges()
	}
	for _, step := range c.steps {
		c.route(c.version(step.From), c.version(step.To))[0].mapFields(step.Rules)
	}
	c.identifyItems(c.keyed)
	c.findReversals()
	for _, v := range c.versions {
		for _, e := range v.edges {
			e.scopeDefaults()
			e.addHints()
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

	for _, name := range slices.Compact([]string{fromName, toName}) {
		if c.byName[name] == nil {
			c.fail(line, &version{name: name}, nil, "a step names the version %q, which %s does not have%s", name, c.kind.Kind, didYouMean(name, slices.Collect(maps.Keys(c.byName))))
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
	forward := &edge{from: from, to: to, fromRules: &ruleTree{}, toRules: &ruleTree{}}
	forward.back = &edge{from: to, to: from, fromRules: &ruleTree{}, toRules: &ruleTree{}, back: forward}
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
