package model

import (
	"maps"
	"slices"
)

// facts is the model of one object.
type facts struct {
	values map[place]value
	// open has the values that a place may have, while the views so far allow several.
	// values then holds one of them.
	open map[place][]value
	// defaults has every value that some version has shown at a place for want of a fact.
	defaults map[place][]value
	// replaced has the defaults that new files have changed or removed.
	replaced map[replacedDefault]bool
	// wasAtomic has the lists that new files have made granular at some version.
	wasAtomic map[int]bool
}

type replacedDefault struct {
	field int
	value value
}

func newFacts() *facts {
	return &facts{values: map[place]value{}, open: map[place][]value{}, defaults: map[place][]value{}, replaced: map[replacedDefault]bool{}, wasAtomic: map[int]bool{}}
}

// observation is all that clients can see of the object.
type observation struct {
	// views and objects are indexed by version.
	views   []view
	objects []map[string]any
	owners  owners
}

// step works out and checks what one operation does to the facts.
type step struct {
	*api
	facts         *facts
	before, after observation
	// writer is the version written, or none.
	writer int
	// touched has the places whose facts the step may have changed.
	touched map[place]bool
	// pruned has the places that an apply gave up and nobody else held.
	pruned map[place]bool
	// rollsBack is set if the step serves files that were served before.
	rollsBack bool
}

func (s *step) set(p place, content value) {
	s.touched[p] = true
	delete(s.facts.open, p)
	if content.exists() && !s.isWrapper(p.field()) {
		s.facts.values[p] = content
	} else {
		delete(s.facts.values, p)
	}
}

// allow lets a place have other values beside its own, until the views tell which it has.
func (s *step) allow(p place, others ...value) {
	s.touched[p] = true
	for _, other := range append([]value{s.facts.values[p]}, others...) {
		if !slices.Contains(s.facts.open[p], other) && !s.isWrapper(p.field()) {
			s.facts.open[p] = append(s.facts.open[p], other)
		}
	}
}

// known returns the places that have a fact or may have one. Parents come before what they hold.
func (s *step) known() []place {
	places := slices.Concat(slices.Collect(maps.Keys(s.facts.values)), slices.Collect(maps.Keys(s.facts.open)))
	slices.Sort(places)
	slices.SortStableFunc(places, func(p, q place) int { return p.field() - q.field() })
	return slices.Compact(places)
}

// write changes the facts at each place where the writer's view changes, and nowhere else.
func (s *step) write(sent view) {
	old := s.before.views[s.writer]
	for _, p := range old.places() {
		if sent.has(p) {
			continue
		}
		if old.values[p] != present && !s.showsFact(s.writer, p) && sent.has(s.parent(s.writer, p)) {
			// Open: the writer removes a former default, behind which a hidden value may lie.
			s.allow(p, value{})
		} else {
			s.remove(s.writer, p)
		}
	}
	for p, content := range sent.values {
		if old.values[p] != content {
			s.set(p, content)
		}
	}
}

// remove takes away a place that a version shows, with its children, hidden or not.
func (s *step) remove(v int, p place) {
	s.set(p, value{})
	if s.fields[p.field()].kind == scalar {
		return
	}
	for _, q := range s.known() {
		switch some, all := s.placeNesting(q, p); {
		case s.has(v, q.field()):
			if s.within(v, q, p) {
				s.set(q, value{})
			}
		case all:
			s.set(q, value{})
		case some:
			// Open: the versions that have this hidden field disagree on whether it is a child.
			s.allow(q, value{})
		}
	}
}

// admits reports whether a version's schema has room for a place: for its field, and for the key of each item around it.
func (a *api) admits(v int, p place) bool {
	for ; p != ""; p = p.scope() {
		if f, key := p.parts(); !a.has(v, f) || key.exists() && !a.shownAs(v, a.keyField(f), key).exists() {
			return false
		}
	}
	return true
}

// shownFact returns what a version makes of a value at a place whose parent it shows.
func (s *step) shownFact(v int, p place, fact value) value {
	f, key := p.parts()
	if !s.has(v, f) || key.exists() && !s.shownAs(v, s.keyField(f), key).exists() {
		return value{}
	}
	return s.shownAs(v, f, fact)
}

func (s *step) showsFact(v int, p place) bool { return s.shownFact(v, p, s.facts.values[p]).exists() }

// fallback returns what a version shows at a place where it has no fact to show.
// That is its default, or the default that it showed before the files changed.
func (s *step) fallback(v int, p place) value {
	current, shown, observed := s.shape(v, p.field()).fallback, s.before.views[v].values[p], s.after.views[v].values[p]
	wasDefault := slices.Contains(s.facts.defaults[p], shown)
	switch {
	// Open: going back to earlier files may bring back the defaults that they gave.
	case s.rollsBack && (observed == current || s.isFormerDefault(v, p, observed)):
		return observed
	case !s.touched[p] && wasDefault:
		return shown
	// Open: a former default may outlast a change that this version cannot see.
	case s.touched[p] && wasDefault && observed == shown:
		return observed
	// Open: a version that gains a field may take a former default for a value.
	case s.touched[p] && s.writer == none && !shown.exists() && s.isFormerDefault(v, p, observed):
		return observed
	}
	return current
}

// isFormerDefault reports whether a version shows a value as it would some default that the files no longer give.
func (s *step) isFormerDefault(v int, p place, observed value) bool {
	f := p.field()
	return observed.exists() && slices.ContainsFunc(s.facts.defaults[p], func(former value) bool {
		return s.shownAs(v, f, former) == observed && s.facts.replaced[replacedDefault{f, former}]
	})
}

// settle narrows each open place to the values that agree with all views.
func (s *step) settle() {
	for _, p := range s.known() {
		candidates := slices.DeleteFunc(slices.Clone(s.facts.open[p]), func(candidate value) bool { return !s.agrees(p, candidate) })
		if len(candidates) == 0 {
			continue
		}
		if candidates[0] != s.facts.values[p] {
			if s.set(p, candidates[0]); !candidates[0].exists() {
				s.dropChildren(p)
			}
		}
		if s.facts.open[p] = candidates; len(candidates) == 1 {
			delete(s.facts.open, p)
		}
	}
}

func (s *step) dropChildren(p place) {
	for _, q := range s.known() {
		if _, all := s.placeNesting(q, p); all {
			s.set(q, value{})
		}
	}
}

func (s *step) agrees(p place, candidate value) bool {
	for _, v := range s.versions() {
		if !s.has(v, p.field()) {
			continue
		}
		observed, parent := s.after.views[v], s.parent(v, p)
		want := s.shownFact(v, p, candidate)
		if !observed.has(parent) {
			// A fact would have made the wrappers around it.
			for !observed.has(parent) && s.isWrapper(parent.field()) {
				parent = s.parent(v, parent)
			}
			if want.exists() && observed.has(parent) {
				return false
			}
			continue
		}
		if !want.exists() {
			want = s.fallback(v, p)
		}
		if want != observed.values[p] {
			return false
		}
	}
	return true
}

// expected returns what a version must show, apart from the order of items.
func (s *step) expected(v int) view {
	w := newView()
	for _, p := range s.known() {
		if s.reaches(v, p) {
			s.put(v, w, p, s.shownFact(v, p, s.facts.values[p]))
		}
	}
	var fill func(parent place)
	fill = func(parent place) {
		for _, p := range append(s.fieldsOf(v, parent), w.order[parent]...) {
			if !w.has(p) && s.isWrapper(p.field()) && s.showsEmptyWrapper(v, p) {
				w.values[p] = present
			} else if !w.has(p) && s.fields[p.field()].kind == scalar && s.fallback(v, p).exists() {
				w.values[p] = s.fallback(v, p)
			}
			if w.values[p] == present {
				fill(p)
			}
		}
	}
	fill("")
	return w
}

// reaches reports whether a version shows a fact and all that holds it.
func (s *step) reaches(v int, p place) bool {
	for ; p != ""; p = s.parent(v, p) {
		if !s.isWrapper(p.field()) && !s.showsFact(v, p) {
			return false
		}
	}
	return true
}

// showsEmptyWrapper decides on a wrapper in which a version shows no fact.
// Open: it may be there or not, but that changes only when it or something in it is written.
func (s *step) showsEmptyWrapper(v int, wrapper place) bool {
	if s.isStirred(wrapper) {
		return s.after.views[v].has(wrapper)
	}
	return s.before.views[v].has(wrapper)
}

// isStirred reports whether the step has touched a wrapper, or what any version has around it or in it.
func (s *step) isStirred(wrapper place) bool {
	for p := range s.touched {
		if p == wrapper || s.isInside(p, wrapper) || s.isInside(wrapper, p) {
			return true
		}
	}
	for f := wrapper.field() + 1; f < len(s.fields); f++ {
		if inner := wrapper.scope().child(f); s.isWrapper(f) && s.isInside(inner, wrapper) && s.isStirred(inner) {
			return true
		}
	}
	return false
}

// checkViews compares every view with the facts.
func (s *step) checkViews() *Failure {
	s.settle()
	for _, v := range s.versions() {
		want, got := s.expected(v), s.after.views[v]
		if !maps.Equal(want.values, got.values) {
			return s.difference("view", v, want, got)
		}
	}
	for _, v := range s.versions() {
		for p, shown := range s.after.views[v].values {
			isDefault := shown == s.shape(v, p.field()).fallback || !s.showsFact(v, p)
			if shown != present && isDefault && !slices.Contains(s.facts.defaults[p], shown) {
				s.facts.defaults[p] = append(s.facts.defaults[p], shown)
			}
		}
	}
	return nil
}

func (s *step) difference(class string, v int, want, got view) *Failure {
	for _, p := range slices.Concat(want.places(), got.places()) {
		if want.values[p] != got.values[p] {
			return failf(class, "%s differs at %s\n  want %s\n  got  %s", versionName(v), s.describe(v, p), toJSON(s.content(v, want, "")), toJSON(s.content(v, got, "")))
		}
	}
	return nil
}

// remember notes the defaults and list types that new files have changed.
func (s *step) remember(old *api) {
	for f, field := range old.fields {
		for v, was := range field.at {
			if was.fallback != s.shape(v, f).fallback {
				s.facts.replaced[replacedDefault{f, was.fallback}] = true
			}
			if !was.granular && s.shape(v, f).granular {
				s.facts.wasAtomic[f] = true
			}
		}
	}
}

// reveal prepares for files in which versions have fields that they lacked in the old ones.
func (s *step) reveal(old *api) {
	for _, v := range s.versions() {
		isNew := func(p place) bool { return s.admits(v, p) && (!old.live[v] || !old.admits(v, p)) }
		for p := range s.after.views[v].values {
			if isNew(p) {
				s.touched[p] = true
			}
		}
		for p, defaults := range s.facts.defaults {
			// Open: a default that a version showed cannot always be told from a fact of the same value.
			if fact := s.facts.values[p]; isNew(p) && !fact.exists() {
				s.allow(p, defaults...)
			} else if isNew(p) && slices.Contains(defaults, fact) {
				s.allow(p, value{})
			}
		}
	}
}

// conceal prepares for files in which versions lack fields or enum values that they showed.
func (s *step) conceal() {
	for _, v := range s.versions() {
		for p, shown := range s.before.views[v].values {
			if s.has(v, p.field()) && !s.shownAs(v, p.field(), shown).exists() {
				s.touched[p] = true
			}
			if !s.has(v, p.field()) && s.isWrapper(s.parent(v, p).field()) {
				s.touched[s.parent(v, p)] = true
			}
		}
	}
}
