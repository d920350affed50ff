package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// manager is one entry of managedFields.
type manager struct {
	name            string
	applies, status bool
	version         int
}

func (m manager) String() string {
	text := m.name + " (update"
	if m.applies {
		text = m.name + " (apply"
	}
	if m.status {
		text += " of the status"
	}
	return text + " at " + versionName(m.version) + ")"
}

func (m manager) sameActor(other manager) bool {
	other.version = m.version
	return m == other
}

// owners has the places that each manager owns, among those that its version has.
type owners map[manager]map[place]bool

func (o owners) managers() []manager {
	return slices.SortedFunc(maps.Keys(o), func(m, n manager) int { return cmp.Compare(m.String(), n.String()) })
}

// unit returns what is owned in place of p at a version: the outermost atomic list around it, or else p.
func (a *api) unit(v int, p place) place {
	unit := p
	for ; p != ""; p = a.parent(v, p) {
		if !p.isItem() && a.isAtomicList(v, p.field()) {
			unit = p
		}
	}
	return unit
}

// isLeaf reports whether a version lets a place be owned for its value.
// Open: who owns an object or a granular list for itself.
func (a *api) isLeaf(v int, p place) bool {
	return a.unit(v, p) == p && (p.isItem() || a.fields[p.field()].kind == scalar || a.isAtomicList(v, p.field()))
}

// readOwners reads managedFields. It leaves out the fields and items that the files have no room for.
func (a *api) readOwners(object map[string]any) (owners, error) {
	metadata, _ := object["metadata"].(map[string]any)
	entries, _ := metadata["managedFields"].([]any)
	result := owners{}
	for _, content := range entries {
		entry, _ := content.(map[string]any)
		m := manager{name: fmt.Sprint(entry["manager"]), applies: entry["operation"] == "Apply", status: entry["subresource"] == "status", version: none}
		for _, v := range a.versions() {
			if entry["apiVersion"] == Group+"/"+versionName(v) {
				m.version = v
			}
		}
		if m.version == none || result[m] != nil {
			return nil, fmt.Errorf("an entry is there twice, or at a version that is gone: %s", toJSON(entry))
		}
		fields, _ := entry["fieldsV1"].(map[string]any)
		if fields["f:metadata"] != nil {
			return nil, fmt.Errorf("an entry owns metadata, which nobody wrote: %s", toJSON(entry))
		}
		result[m] = map[place]bool{}
		a.readFields(m.version, "", fields, result[m])
	}
	return result, nil
}

func (a *api) readFields(v int, parent place, fields map[string]any, owned map[place]bool) {
	for element, content := range fields {
		var p place
		var key any
		if prefix, rest, _ := strings.Cut(element, ":"); prefix == "f" {
			p = a.named(v, parent, rest)
		} else if parent != "" && json.Unmarshal([]byte(rest), &key) == nil {
			if item, err := a.itemOf(v, parent, key); err == nil {
				p = item
			}
		}
		if p == "" {
			// An entry that still names a lost field has a part in its parent.
			if element != "." && parent != "" && !parent.isItem() && !a.isLeaf(v, parent) {
				owned[parent] = true
			}
			continue
		}
		inner, _ := content.(map[string]any)
		// As in Kubernetes, the owner of a part of a list owns all of it once the files make it atomic.
		isAtomic := !p.isItem() && a.isAtomicList(v, p.field())
		if len(inner) == 0 || inner["."] != nil || isAtomic {
			owned[p] = true
		}
		if !isAtomic {
			a.readFields(v, p, inner, owned)
		}
	}
}

// changed reports whether a version shows another value than before at a place that can be owned.
func (s *step) changed(v int, p place) bool {
	before, after := s.before.views[v], s.after.views[v]
	if !p.isItem() && s.isAtomicList(v, p.field()) {
		return !s.sameAt(v, before, after, p)
	}
	return before.values[p] != after.values[p]
}

// losses is what a write costs the managers other than its own.
type losses struct {
	// certain names one that an apply may cause only by force, and possible tells whether any could justify a conflict.
	certain  string
	possible bool
}

// checkOthers demands that a manager loses what changed in its own version's view, keeps the rest, and gains nothing.
// rewritten has the places that an apply changes before defaults put them back.
func (s *step) checkOthers(writer manager, rewritten map[place]bool) (lost losses, _ *Failure) {
	for _, m := range slices.Concat(s.before.owners.managers(), s.after.owners.managers()) {
		if m == writer || writer.applies && m.sameActor(writer) {
			continue
		}
		v, had, has := m.version, s.before.owners[m], s.after.owners[m]
		for _, p := range slices.Sorted(maps.Keys(has)) {
			if !had[p] {
				return lost, failf("owner gained", "%s gained %s", m, s.describe(v, p))
			}
		}
		for _, p := range slices.Sorted(maps.Keys(had)) {
			switch changed := s.changed(v, p); {
			case !s.isLeaf(v, p):
				lost.possible = lost.possible || changed
			case changed && has[p] && s.writer != none:
				return lost, failf("owner kept", "%s still owns %s, which has changed", m, s.describe(v, p))
			case changed && s.writer != none:
				if lost.possible = true; !s.wasPruned(p) && s.before.views[v].has(p) {
					lost.certain = fmt.Sprintf("%s of %s", s.describe(v, p), m)
				}
			case s.writer != none && (rewritten[p] || s.touched[p] && s.fields[p.field()].kind == scalar || !s.after.views[v].has(p)):
				// Open: the fact has changed, but not as this manager's version shows it.
				lost.possible = true
			case !has[p]:
				return lost, failf("owner lost", "%s lost %s, which has not changed", m, s.describe(v, p))
			}
		}
	}
	return lost, nil
}

func (s *step) wasPruned(p place) bool {
	for q := range s.pruned {
		if q == p || s.isInside(p, q) {
			return true
		}
	}
	return false
}

// rewrittenBy returns the places that an applied atomic list changes before defaults are filled in, and those that hold them.
// Open: Kubernetes finds conflicts before defaulting, so such a change may count although it is undone.
func (s *step) rewrittenBy(merged view) map[place]bool {
	rewritten := map[place]bool{}
	for p := range s.before.views[s.writer].values {
		if !merged.has(p) {
			for _, v := range s.versions() {
				rewritten[s.unit(v, p)] = true
			}
		}
	}
	return rewritten
}

// checkWriter demands that an applier owns what it applied, and an updater what it had or has changed.
func (s *step) checkWriter(m manager, config view) *Failure {
	v, owned := m.version, s.after.owners[m]
	for _, other := range s.after.owners.managers() {
		if m.applies && other != m && other.sameActor(m) {
			return failf("owners", "%s is still there", other)
		}
	}
	for _, p := range slices.Concat(s.after.views[v].places(), slices.Sorted(maps.Keys(owned))) {
		want := config.has(p)
		if !m.applies {
			want = s.before.owners[m][p] && !s.changed(v, p) || s.changed(v, p) && s.after.views[v].has(p)
		}
		if s.isLeaf(v, p) && want != owned[p] {
			return failf("writer's fields", "%s owns %s: want %t, got %t", m, s.describe(v, p), want, owned[p])
		}
	}
	return nil
}

// checkRetired demands that the managers at a retired version keep all that their
// new version shows, and come to own nothing that they had no part in.
func (s *step) checkRetired(retired, storage int) *Failure {
	for _, m := range s.before.owners.managers() {
		heirs := slices.DeleteFunc(s.after.owners.managers(), func(heir manager) bool { return !heir.sameActor(m) })
		for _, p := range s.before.views[m.version].places() {
			if !s.holds(m, p) || !p.isItem() && s.fields[p.field()].kind != scalar {
				continue
			}
			kept := slices.ContainsFunc(heirs, func(heir manager) bool { return s.after.owners[heir][s.unit(heir.version, p)] })
			home := m.version
			if home == retired {
				if home = storage; len(heirs) == 1 {
					home = heirs[0].version
				}
				if !s.reaches(home, p) || !s.reaches(retired, p) || !s.holdsAllOf(m, home, s.unit(home, p)) {
					continue
				}
			}
			if !kept {
				return failf("owner lost", "%s lost %s, which %s shows", m, s.describe(m.version, p), versionName(home))
			}
		}
	}
	for _, heir := range s.after.owners.managers() {
		if heir.version == retired {
			return failf("owners", "%s is still there", heir)
		}
		for _, p := range slices.Sorted(maps.Keys(s.after.owners[heir])) {
			had := slices.ContainsFunc(s.before.owners.managers(), func(m manager) bool {
				return m.sameActor(heir) && (s.before.owners[m][s.unit(m.version, p)] || s.holdsWithin(m, p))
			})
			if !had && s.isLeaf(heir.version, p) {
				return failf("owner gained", "%s gained %s", heir, s.describe(heir.version, p))
			}
		}
	}
	return nil
}

// holdsAllOf reports whether a manager owns all that both its version and another show of a unit there.
// Open: who owns an atomic list of which a moved manager had only a part.
func (s *step) holdsAllOf(m manager, v int, unit place) bool {
	for p := range s.before.views[v].values {
		if s.unit(v, p) == unit && p != unit && s.before.views[m.version].has(p) && s.isLeaf(m.version, p) && !s.holds(m, p) {
			return false
		}
	}
	return true
}

// strands reports whether a manager at a version owns something that another version cannot show or own apart.
func (s *step) strands(from, to int) bool {
	for m := range s.before.owners {
		for p := range s.before.views[from].values {
			if m.version == from && s.holds(m, p) && (!s.before.views[to].has(p) || !s.reaches(to, p) || s.unit(to, p) != s.unit(from, p)) {
				return true
			}
		}
	}
	return false
}
