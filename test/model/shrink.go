package model

import "slices"

// Shrink returns the failure of the smallest case that it finds to fail in the same class as c.
// newDriver returns a driver without an object.
func Shrink[D Driver](c Case, failure *Failure, newDriver func() D) *Failure {
	c.operations = c.operations[:failure.Operations]
	for shrunk := true; shrunk; {
		shrunk = false
		for _, simplify := range []func(Case) []Case{fewerOperations, fewerFields, fewerVersions, simplerOperations, simplerFields} {
			// After a success the candidates before it are not tried again until the next round.
			for tried, more := 0, true; more; {
				more = false
				for _, candidate := range skip(simplify(c), tried) {
					if candidate.api.expressible() {
						if f := Run(candidate, newDriver(), Counts{}); f != nil && f.Class == failure.Class {
							c, failure, shrunk, more = candidate, f, true, true
							c.operations = c.operations[:f.Operations]
							break
						}
					}
					tried++
				}
			}
		}
	}
	return failure
}

func skip(cases []Case, n int) []Case { return cases[min(n, len(cases)):] }

// with returns a copy of the case, changed by a function.
func (c Case) with(change func(*Case)) Case {
	c.api, c.operations = c.api.clone(), slices.Clone(c.operations)
	change(&c)
	return c
}

func fewerOperations(c Case) (cases []Case) {
	for i := range c.operations {
		cases = append(cases, c.with(func(c *Case) { c.operations = slices.Delete(c.operations, i, i+1) }))
	}
	return cases
}

func fewerFields(c Case) (cases []Case) {
	for f := statusField + 1; f < len(c.api.fields); f++ {
		if field := c.api.fields[f]; field.isKey || !slices.ContainsFunc(field.at, func(s shape) bool { return s.has }) {
			continue
		}
		cases = append(cases, c.with(func(c *Case) {
			for v := range c.api.live {
				for g := f; g < len(c.api.fields); g++ {
					if g == f || c.api.beneath(v, g, f) {
						c.api.shape(v, g).has = false
					}
				}
			}
		}))
	}
	return cases
}

func fewerVersions(c Case) (cases []Case) {
	for _, v := range c.api.versions() {
		for _, storage := range c.api.versions() {
			if storage != v && (storage == c.storage || v == c.storage) {
				cases = append(cases, c.with(func(c *Case) { c.api.live[v], c.storage = false, storage }))
			}
		}
	}
	return cases
}

func simplerOperations(c Case) (cases []Case) {
	for i, op := range c.operations {
		for j := range op.edits {
			cases = append(cases, c.with(func(c *Case) { c.operations[i].edits = slices.Delete(slices.Clone(op.edits), j, j+1) }))
		}
		if op.verb == apply || op.verb == put {
			cases = append(cases, c.with(func(c *Case) { c.operations[i].verb = patch }))
		}
	}
	return cases
}

func simplerFields(c Case) (cases []Case) {
	if c.api.verbose || c.api.reversed != 0 {
		cases = append(cases, c.with(func(c *Case) { c.api.verbose, c.api.reversed = false, 0 }))
	}
	simplifications := []func(s *shape, first shape){
		func(s *shape, first shape) { s.name = first.name },
		func(s *shape, _ shape) { s.fallback = value{} },
		func(s *shape, first shape) { s.granular = first.granular },
		func(s *shape, first shape) {
			if !s.fallback.exists() {
				s.form = first.form
			}
		},
		func(s *shape, _ shape) {
			for i, name := range s.enum {
				if name != "" {
					s.enum[i] = enumNames[i]
				}
			}
		},
	}
	for f, field := range c.api.fields {
		for _, simplify := range simplifications {
			at := slices.Clone(field.at)
			for v := range at {
				simplify(&at[v], field.at[0])
			}
			if !slices.Equal(at, field.at) && slices.ContainsFunc(at, func(s shape) bool { return s.has }) {
				cases = append(cases, c.with(func(c *Case) { c.api.fields[f].at = at }))
			}
		}
	}
	return cases
}
