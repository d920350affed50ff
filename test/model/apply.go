package model

import (
	"maps"
	"slices"
)

// merged returns a view with an applied configuration laid over it. An atomic list is replaced whole.
func (a *api) merged(v int, live, config view) view {
	w := live.clone()
	for p := range config.values {
		if !p.isItem() && a.isAtomicList(v, p.field()) {
			a.cut(v, w, p)
		}
	}
	var lay func(parent place)
	lay = func(parent place) {
		for _, p := range append(a.fieldsOf(v, parent), config.order[parent]...) {
			if config.has(p) {
				a.put(v, w, p, config.values[p])
				lay(p)
			}
		}
	}
	lay("")
	return w
}

// holds reports whether a manager owned a place before the step, by itself or as a part of an atomic list.
func (s *step) holds(m manager, p place) bool {
	return s.before.views[m.version].has(p) && s.before.owners[m][s.unit(m.version, p)]
}

// holdsWithin reports whether a manager owned something beneath a place, as its own version nests them.
func (s *step) holdsWithin(m manager, p place) bool {
	for q := range s.before.views[m.version].values {
		if s.holds(m, q) && s.within(m.version, q, p) {
			return true
		}
	}
	return false
}

// pruning removes what an applier applied before, omits now, and shares with nobody.
type pruning struct {
	*step
	// last is the applier's entry before the step, perhaps at another version.
	last   manager
	others []manager
	config view
}

func (s *step) prune(applier manager, config view) {
	p := pruning{step: s, config: config, last: manager{version: none}}
	for _, m := range s.before.owners.managers() {
		if m.sameActor(applier) {
			p.last = m
		} else {
			p.others = append(p.others, m)
		}
	}
	if p.last.version == none {
		return
	}
	// Children come first, as a parent's fate depends on what is left in it.
	places := s.before.views[p.last.version].places()
	slices.SortStableFunc(places, func(p, q place) int { return p.field() - q.field() })
	for _, at := range slices.Backward(places) {
		switch field := s.fields[at.field()]; {
		case field.kind != scalar && !at.isItem():
			if s.holds(p.last, at) || s.holdsWithin(p.last, at) {
				p.container(at)
			}
		case field.isKey || config.has(at) || !s.holds(p.last, at):
		case at.isItem():
			p.item(at)
		default:
			p.scalar(at)
		}
	}
	p.remakeWrappers()
}

// remakeWrappers takes the wrappers that the configuration states, and that were there for a pruned field.
// Open: the apply may create such a parent anew, which makes facts of the defaults in it.
func (p pruning) remakeWrappers() {
	for wrapper := range p.config.values {
		if !p.isWrapper(wrapper.field()) || !slices.ContainsFunc(slices.Collect(maps.Keys(p.pruned)), func(q place) bool { return p.within(p.writer, q, wrapper) }) {
			continue
		}
		for _, q := range p.fieldsOf(p.writer, wrapper) {
			if fallback := p.shape(p.writer, q.field()).fallback; fallback.exists() && !p.facts.values[q].exists() {
				p.allow(q, fallback)
			}
		}
	}
}

// statesOnlyEmptyLists reports whether the configuration has nothing in an object but
// empty sets and keyed lists, which Kubernetes gives no owner.
func (p pruning) statesOnlyEmptyLists(at place) (only bool) {
	for q := range p.config.values {
		if !p.within(p.writer, q, at) {
			continue
		}
		if p.isLeaf(p.writer, q) {
			return false
		}
		only = only || p.isList(q.field())
	}
	return only
}

func (p pruning) holders(at place) []manager {
	return slices.DeleteFunc(slices.Clone(p.others), func(m manager) bool { return !p.holds(m, at) })
}

func (p pruning) scalar(at place) {
	holders, fact := p.holders(at), p.facts.values[at]
	if p.touched[at] || slices.ContainsFunc(holders, func(m manager) bool { return p.showsFact(m.version, at) }) {
		return
	}
	// A pruned field gets the default of the version that is applied, or else of that at which it was owned.
	v := p.writer
	if !p.admits(v, at) {
		v = p.last.version
	}
	var replacement value
	if p.after.views[v].has(p.parent(v, at)) {
		replacement = p.shape(v, at.field()).fallback
	}
	p.pruned[at] = true
	unchanged := replacement.exists() && replacement == p.before.views[v].values[at]
	switch {
	case len(holders) > 0 || !p.showsFact(p.last.version, at):
		// Open: a manager owns only the default that its version shows in place of the fact.
		p.allow(at, replacement, value{})
	case p.unit(p.last.version, at) != at && slices.Contains(p.facts.defaults[at], fact):
		// Open: the owner of an atomic list may or may not have applied a default in it.
		p.allow(at, replacement, value{})
	case unchanged && p.showsFact(v, at):
		// Open: the applied version shows the same as before, whether by the old fact or by its default.
		p.allow(at, replacement)
	case unchanged:
		p.set(at, value{})
		p.allow(at, replacement)
	default:
		p.set(at, replacement)
	}
}

func (p pruning) item(at place) {
	if len(p.holders(at)) > 0 {
		return
	}
	// Open: Kubernetes removes an item in which others own only fields, but it may stay for a manager at another version.
	for _, m := range p.others {
		if p.holdsWithin(m, at) && (m.version != p.writer || m.version != p.last.version) && p.after.views[p.last.version].has(at) {
			return
		}
	}
	p.drop(at)
}

func (p pruning) drop(at place) {
	p.pruned[at] = true
	p.remove(p.last.version, at)
}

// container decides on an object or a list in which the applier had something.
func (p pruning) container(at place) {
	v := p.last.version
	var left []place
	for _, q := range p.known() {
		if some, _ := p.placeNesting(q, at); some && p.facts.values[q].exists() {
			left = append(left, q)
		}
	}
	isHeld := func(q place) bool { return p.config.has(q) || len(p.holders(q)) > 0 }
	if p.facts.wasAtomic[at.field()] && p.holds(p.last, at) {
		// Open: an entry from the time when a list was atomic does not say which items its manager applied.
		for _, q := range left {
			if q.isItem() && !isHeld(q) && !p.after.views[v].has(q) && p.before.views[v].has(q) {
				p.drop(q)
			}
		}
	}
	if p.isWrapper(at.field()) {
		// Open: what nobody owns may go with a wrapper that its applier gives up.
		p.touched[at] = true
		for _, q := range left {
			if !isHeld(q) && !p.fields[q.field()].isKey && !slices.ContainsFunc(left, func(r place) bool { return isHeld(r) && p.isInside(r, q) }) {
				p.pruned[q] = true
				p.allow(q, value{})
			}
		}
		return
	}
	isLeaf := func(q place) bool { return q.isItem() || p.fields[q.field()].kind == scalar }
	if slices.ContainsFunc(left, func(q place) bool { return isLeaf(q) && isHeld(q) }) || p.config.has(at) && p.unit(p.writer, at) != at {
		return
	}
	// Kubernetes removes a parent that nobody holds, with the defaults in it.
	// Open: it also removes an emptied one that somebody does hold, and items or hidden fields without an owner may keep one.
	mayStay := isHeld(at) || slices.ContainsFunc(p.others, func(m manager) bool { return p.holdsWithin(m, at) }) ||
		slices.ContainsFunc(left, func(q place) bool { return isHeld(q) || q.isItem() || !p.before.views[v].has(q) })
	for q := range p.config.values {
		mayStay = mayStay || p.within(p.writer, q, at)
	}
	if !mayStay || !p.after.views[v].has(at) {
		p.drop(at)
	} else if p.statesOnlyEmptyLists(at) {
		// Open: Kubernetes prunes a parent in which the applier claims nothing, with the defaults stored in it.
		for _, q := range left {
			if slices.Contains(p.facts.defaults[q], p.facts.values[q]) {
				p.pruned[q] = true
				p.allow(q, value{})
			}
		}
	}
}

func (s *step) isInside(p, ancestor place) bool {
	some, _ := s.placeNesting(p, ancestor)
	return some
}
