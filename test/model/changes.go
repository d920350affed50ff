package model

import "slices"

// changed returns the API after an operation on its files, or nil if it does not apply.
// v is a live version, and drawn the API as the case began.
func (a *api) changed(op operation, v int, drawn *api) *api {
	next, f := a.clone(), op.field
	switch op.verb {
	case retire:
		// A removed field returns only through a version that last showed it, so those must stay.
		if len(a.versions()) < 2 || a.lacksFieldInPart() || a.removedInTurn {
			return nil
		}
		next.live[v] = false
		return next.rejoined(a.hub)
	case changeDefault:
		if f = a.nextField(v, f, func(f int) bool { return a.fields[f].kind == scalar && !a.fields[f].isKey }); f == none {
			return nil
		}
		if next.shape(v, f).fallback = a.sample(v, f, op.choice%3); next.shape(v, f).fallback == a.shape(v, f).fallback {
			next.shape(v, f).fallback = value{}
		}
	case changeEnum:
		if f = a.nextField(v, f, func(f int) bool { return a.fields[f].flavour == enumFlavour }); f == none || !next.toggleEnumValue(v, f, op.choice%len(enumNames)) {
			return nil
		}
	case changeListType:
		if f = a.nextField(v, f, func(f int) bool { return a.isList(f) && !a.fields[f].keyless }); f == none {
			return nil
		}
		next.shape(v, f).granular = !a.shape(v, f).granular
	case rewriteRules:
		next.verbose, next.reversed = op.choice&1 == 1, uint(op.choice>>4)
		for f := range next.fields {
			next.fields[f].rewritten = op.choice&2 == 2
		}
		if op.choice&4 == 4 {
			return next.rejoined(v)
		}
		return next.rejoined(none)
	case removeField:
		next.removedInTurn = a.lacksField()
		for _, w := range a.versions() {
			if !a.fields[f].isKey && (w == v || op.choice&1 == 1) {
				next.shape(w, f).removed = a.shape(w, f).has
			}
		}
	case restoreFields:
		next.removedInTurn = false
		for _, field := range next.fields {
			for w := range field.at {
				field.at[w].removed = false
			}
		}
	case addVersion:
		last := len(a.live) - 1
		if drawn.live[last] || !slices.Equal(a.live, drawn.live) || a.lacksField() {
			return nil
		}
		next.live[last] = true
	}
	return next.rejoined(a.hub)
}

// nextField returns the first field of a version that suits, from f on and around the end, or none.
func (a *api) nextField(v, f int, suits func(f int) bool) int {
	for i := range a.fields {
		if next := (f + i) % len(a.fields); a.has(v, next) && suits(next) {
			return next
		}
	}
	return none
}

// toggleEnumValue gives a version's enum a value, or takes it away, and reports whether it could.
// Another version must have the value, as one that no version has stays in view.
func (a *api) toggleEnumValue(v, f, i int) bool {
	s := a.shape(v, f)
	for _, w := range a.versions() {
		if spelling := a.shape(w, f).enum[i]; w == v || !a.has(w, f) || spelling == "" || a.lacksField() {
			continue
		} else if s.enum[i] == "" {
			s.enum[i] = spelling
			return true
		}
		s.enum[i] = ""
		return s.enum != [len(enumNames)]string{} && a.shownAs(v, f, s.fallback) == s.fallback
	}
	return false
}

// rejoined returns the API with steps that can express it, around the preferred hub if possible, or else nil.
func (a *api) rejoined(preferred int) *api {
	for _, a.hub = range append([]int{preferred, none}, a.versions()...) {
		if a.expressible() {
			return a
		}
	}
	return nil
}

func (a *api) lacksField() bool {
	return slices.ContainsFunc(a.fields, func(f field) bool { return slices.ContainsFunc(f.at, func(s shape) bool { return s.removed }) })
}

// lacksFieldInPart reports whether some versions have lost a field that others still have.
func (a *api) lacksFieldInPart() bool {
	for f := range a.fields {
		var lost, kept bool
		for _, v := range a.versions() {
			lost, kept = lost || a.shape(v, f).has && !a.has(v, f), kept || a.has(v, f)
		}
		if lost && kept {
			return true
		}
	}
	return false
}
