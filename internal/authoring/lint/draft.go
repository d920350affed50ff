package lint

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/printable"
)

// Drafted is the result of Draft.
type Drafted struct {
	// YAML has a Conversion for each CRD that can use one.
	YAML []byte
	// Notes says what the rules hide and what they leave open. Each is safe to print.
	Notes []string
}

// Draft keeps the rules that the files have, and adds those of the released definitions, if any, and then
// guesses. What it cannot place it writes as comments, so lint goes on naming it. Its error is that of rules which do not compile.
func Draft(definitions, released []crdfiles.Definition) (*Drafted, error) {
	wanted := slices.DeleteFunc(slices.Clone(definitions), func(d crdfiles.Definition) bool {
		return len(d.CRD.Spec.Versions) == 1 && !d.Webhook && d.Conversion == nil
	})
	if len(wanted) == 0 {
		wanted = definitions
	}
	drafted := &Drafted{}
	var documents []string
	for _, d := range wanted {
		var was *resource
		// Nothing is known of a release that had no rules.
		if old := find(released, d.CRD.Name); old != nil && old.Conversion != nil {
			var err error
			if was, err = newResource(*old); err != nil {
				return nil, fmt.Errorf("--against: %w", err)
			}
		}
		r, steps, err := draftSteps(d, was)
		if err != nil {
			return nil, err
		}
		notes := r.draftNotes(steps, was)
		for _, note := range notes {
			drafted.Notes = append(drafted.Notes, d.CRD.Name+": "+note)
		}
		documents = append(documents, draftText(d.CRD.Name, notes, steps))
	}
	drafted.YAML = []byte(strings.Join(documents, "---\n"))
	return drafted, nil
}

// draftedStep is a step with its rules, and the rules that are only offered.
type draftedStep struct {
	*guesses
	rules, offered []draftedRule
}

// draftedRule is a rule, under a heading and with a remark, both of which may be empty.
type draftedRule struct {
	convert.Rule
	heading, remark string
}

func withHeading(heading string, rules []convert.Rule) (drafted []draftedRule) {
	for _, rule := range rules {
		drafted = append(drafted, draftedRule{Rule: rule, heading: heading})
	}
	return drafted
}

func plainRules(drafted []draftedRule) (rules []convert.Rule) {
	for _, rule := range drafted {
		rules = append(rules, rule.Rule)
	}
	return rules
}

// draftSteps drafts each step of a definition. was is the resource as it was released, and may be nil.
func draftSteps(d crdfiles.Definition, was *resource) (*resource, []*draftedStep, error) {
	var oldRoutes map[[2]string]route
	if was != nil {
		oldRoutes, d.Conversion = was.routes(), was.stepsThatStay(d)
	}
	r, err := newResource(d)
	if err != nil {
		return nil, nil, err
	}
	var steps []*draftedStep
	var edges []*edge
	for _, step := range r.steps {
		s := &draftedStep{rules: withHeading("", step.Rules)}
		// Between two released versions, a guess would change what stored objects mean.
		if way := oldRoutes[[2]string{step.From, step.To}]; way != nil {
			r.inherit(s, step, way)
		} else {
			s.guesses = r.guess(step)
			s.rules = append(s.rules, withHeading("Guessed from the schemas: check each.", s.likely)...)
			r.addKeys(s, step)
		}
		steps, edges = append(steps, s), append(edges, s.edge)
	}
	linkEdges(edges)
	for _, s := range steps {
		s.offer(s.edge)
		s.offer(s.back)
	}
	return r, steps, nil
}

func (r *resource) addKeys(s *draftedStep, step convert.Step) {
	for _, keyed := range s.keys() {
		// One field has one rule, so a list that moves has its keys there.
		if i := slices.IndexFunc(s.rules, func(other draftedRule) bool { return slices.Equal(other.From, keyed.From) }); i >= 0 {
			s.rules[i].Keys = keyed.Keys
		} else {
			s.rules = append(s.rules, keyed)
		}
	}
	s.rules, _ = r.splitByCompiler(step, s.rules)
}

// draftNotes counts what each version would hide under the drafted rules, and the rules that are only offered.
// It also names each field for which the drafted rules differ from the released ones.
func (r *resource) draftNotes(steps []*draftedStep, was *resource) (notes []string) {
	drafted, offered := *r, 0
	drafted.steps = nil
	for _, s := range steps {
		drafted.steps = append(drafted.steps, convert.Step{From: s.source.Name, To: s.target.Name, Rules: plainRules(s.rules)})
		offered += len(s.offered)
	}
	for _, hidden := range drafted.hiddenFields() {
		notes = append(notes, hidden.describe("would hide")+".")
	}
	if was != nil {
		changes := &Report{}
		comparison{old: was, new: &drafted, report: changes}.compareRules()
		for _, f := range changes.Findings {
			notes = append(notes, printable.String(fmt.Sprintf("Not as released: %s: %s: %s.", f.Version, f.Path, f.Message)))
		}
	}
	if offered > 0 {
		notes = append(notes, fmt.Sprintf("Rules left in comments, for you to decide: %d. Until then, lint warns of their fields.", offered))
	}
	return notes
}

// splitByCompiler separates the rules that compile from those that do not. rules begins with the step's own, which are always kept.
func (r *resource) splitByCompiler(step convert.Step, rules []draftedRule) (kept, refused []draftedRule) {
	own := len(step.Rules)
	for len(rules) > own {
		step.Rules = plainRules(rules)
		// Each rule gets a negative line of its own, by which a mistake leads back to it.
		for i := range step.Rules {
			step.Rules[i].Line = -1 - i
		}
		_, mistakes := r.compile(&convert.Conversion{Name: r.CRD.Name, Steps: []convert.Step{step}})
		if len(mistakes) == 0 {
			break
		}
		faulty := sets.New[int]()
		for _, m := range mistakes {
			if i := -1 - m.Line; i >= own {
				faulty.Insert(i)
			}
		}
		if len(faulty) == 0 {
			faulty.Insert(len(rules) - 1)
		}
		for _, i := range slices.Backward(sets.List(faulty)) {
			refused = append(refused, rules[i])
			rules = slices.Delete(rules, i, i+1)
		}
	}
	return rules, refused
}

// keys gives a list that declares none its likely keys, if its items have hidden fields.
func (g *guesses) keys() (rules []draftedRule) {
	hiding := sets.New[*field]()
	for _, f := range slices.Concat(g.outermostUnmatched(), g.back.outermostUnmatched()) {
		hiding.Insert(f.enclosingElement())
	}
	g.source.root.walk(func(a *field) bool {
		b := g.partner(a)
		if b == nil || a.Type != "array" || b.Type != "array" || len(a.XListMapKeys)+len(b.XListMapKeys) > 0 {
			return true
		}
		if rule := g.ownRule(a); rule != nil && (rule.Keys != nil || rule.computes()) {
			return true
		}
		if !hiding.HasAny(a.element(), b.element()) {
			return true
		}
		for _, name := range keyNames {
			if key := a.element().child(objectpath.Segment{Name: name}); key != nil && key.Type == "string" && g.partner(key) != nil {
				rules = append(rules, draftedRule{Rule: g.withFirstItems(convert.Rule{From: a.path, To: b.path, Keys: []string{name}}),
					heading: "Lists whose items have hidden fields: check that the keys identify an item."})
				break
			}
		}
		return true
	})
	return rules
}

// offer adds a one-sided rule, to be written as a comment, for each field of c's source that the target cannot show.
func (s *draftedStep) offer(c *edge) {
	offered := sets.New[string]()
	key := func(rule draftedRule) string { return rule.From.String() + " " + rule.To.String() }
	// A field that an offered rule would place needs no second one.
	withOffered := newEdge(s.source, s.target, plainRules(slices.Concat(s.rules, s.offered)))
	if c != s.edge {
		withOffered = withOffered.back
	}
	for _, f := range c.outermostUnmatched() {
		if c.passesThrough(f) || !withOffered.isUnmatched(f) {
			continue
		}
		rule := draftedRule{Rule: convert.Rule{From: c.rulePath(f.path)},
			heading: fmt.Sprintf("No place at %s. Write the field's rule, or uncomment its line if %s is to hide it.", c.target.Name, c.target.Name)}
		other, _ := c.counterpart(f)
		switch m := f.enclosingMap(); {
		case m != nil && c.partner(m) != nil:
			rule.From, rule.To = c.rulePath(m.path), c.back.rulePath(c.partner(m).path)
			rule.remark = fmt.Sprintf("for %s: a rename in a map's values needs forward and backward", f)
		case other != nil && fits(f, other):
			rule.To = c.back.rulePath(other.path)
			rule.remark = fmt.Sprintf("%s here and %s at %s: only the keys that the object has as fields would cross", f.typeName(), other.typeName(), c.target.Name)
		case other != nil:
			rule.remark = fmt.Sprintf("%s here and %s at %s: join them with forward and backward", f.typeName(), other.typeName(), c.target.Name)
		case s.perhaps[f] != nil:
			rule.remark = "perhaps " + s.perhaps[f].String()
		case f.required && f.Default.Object == nil:
			rule.remark = "required: give it a default"
		}
		if c != s.edge {
			rule.From, rule.To = rule.To, rule.From
		}
		if !offered.Has(key(rule)) {
			offered.Insert(key(rule))
			s.offered = append(s.offered, rule)
		}
	}
}

// unshownValues says which values of an enum stay hidden on the other side.
func (g *guesses) unshownValues() (lines []string) {
	for _, c := range []*edge{g.edge, g.back} {
		c.source.root.walk(func(a *field) bool {
			if b, rule := c.partner(a), c.ownRule(a); b != nil && (rule == nil || !rule.computes()) {
				if values := unshownValues(a, b, rule); values != "" {
					lines = append(lines, printable.String(fmt.Sprintf("%s hides %s of %s, unless a rule has values.", c.target.Name, values, a)))
				}
			}
			return true
		})
	}
	return lines
}

func find(definitions []crdfiles.Definition, name string) *crdfiles.Definition {
	if i := slices.IndexFunc(definitions, func(d crdfiles.Definition) bool { return d.CRD.Name == name }); i >= 0 {
		return &definitions[i]
	}
	return nil
}
