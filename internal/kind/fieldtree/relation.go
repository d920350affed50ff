package fieldtree

import (
	"slices"

	"github.com/strata/strata/internal/fieldmap"
)

// relation is what is known of the fields of two versions without a search. Its
// maps have the fields of both.
type relation struct {
	// same gives a field those that hold the same at the other version. There are
	// several if it is one value here and has parts there, as an atomic list may.
	same map[*Field][]*Field
	// around gives a field with no such partner the innermost field at the other version whose removal would remove it.
	around map[*Field]*Field
	// unknown has the fields that code computes, which may have partners that only a probe finds.
	unknown map[*Field]bool
	// incomplete has the lists of which the other version shows an item that their own does not.
	incomplete fieldSet
	// outranking has the fields whose removal takes along the hidden paths of a rule's list.
	outranking fieldSet
	// differing has the values that the rules move as they are or respell, and whose partner is yet another value.
	differing fieldSet
	// probes has one for each direction, under the version that it edits.
	probes map[string]*probe
}

func (o *Object) relation(a, b string) (*relation, error) {
	key := [2]string{min(a, b), max(a, b)}
	if r := o.relations[key]; r != nil {
		return r, nil
	}
	here, err := o.Tree(a)
	if err != nil {
		return nil, err
	}
	there, err := o.Tree(b)
	if err != nil {
		return nil, err
	}
	r := &relation{
		same: map[*Field][]*Field{}, around: map[*Field]*Field{}, unknown: map[*Field]bool{}, incomplete: fieldSet{}, outranking: fieldSet{}, differing: fieldSet{},
		probes: map[string]*probe{a: newProbe(o, a, b, here, there), b: newProbe(o, b, a, there, here)},
	}
	if route := o.Kind.Route(a, b); route.InGo() {
		for _, f := range slices.Concat(here.Fields, there.Fields) {
			r.unknown[f] = !f.inEnvelope()
		}
		r.addCopies(r.probes[a])
	} else {
		r.addRules(route, r.probes[a])
		r.addRules(route.Back(), r.probes[b])
	}
	if o.relations == nil {
		o.relations = map[[2]string]*relation{}
	}
	o.relations[key] = r
	return r, nil
}

// addRules records where a route puts each field of a probe's source in its target.
func (r *relation) addRules(route fieldmap.Route, p *probe) {
	from, to := p.source, p.target
	route.Match(from.content(), to.content(), func(m fieldmap.Match) bool {
		f, other := from.At(m.From), to.At(m.To)
		if f.inEnvelope() {
			return false
		}
		if m.Outranks {
			r.outranking[f] = true
		}
		isWhole := len(f.Path) == len(m.From)
		if m.Outcome != fieldmap.Same {
			if isWhole {
				r.around[f] = other
			}
			if m.Outcome == fieldmap.Unknown {
				r.unknown[f] = true
			} else if other.list != nil {
				r.incomplete[other] = true
			}
			return len(f.Children) > 0 || m.RulesBeneath
		}
		r.join(f, other)
		if isWhole && len(other.Path) == len(m.To) && f.Role == RoleValue && !f.IsComposite() && !m.Converted {
			value := f.Value
			if m.Spell != nil {
				value = m.Spell(value)
			}
			r.differing[f] = !equal(value, other.Value)
		}
		if m.Converted && len(other.Children) > 0 {
			r.unknown[f], p.computed[f] = r.unknown[f] || len(f.Children) == 0, other
		}
		// The parts of a value that is whole at both versions are of no interest.
		return len(f.Children) > 0 || len(other.Children) > 0 || other.list != nil || m.RulesBeneath
	})
}

func (r *relation) join(a, b *Field) {
	// The shorter list is quick to search, even if the other is that of a large atomic list.
	if len(r.same[a]) > len(r.same[b]) {
		a, b = b, a
	}
	if !slices.Contains(r.same[a], b) {
		r.same[a], r.same[b] = append(r.same[a], b), append(r.same[b], a)
	}
}

// places returns the fields at the other version that hold f, or that would take it along.
func (r *relation) places(f *Field) []*Field {
	if same := r.same[f]; len(same) > 0 || r.around[f] == nil {
		return same
	}
	return []*Field{r.around[f]}
}

func (r *relation) isUnknown(f *Field) bool { return r.unknown[f] }

func (r *relation) hasPartner(f *Field) bool { return len(r.same[f]) > 0 }
