package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/printable"
)

// Draft returns a Conversion for each CRD that can use one. The rules that the
// files have already are kept. Its error is that of rules which do not compile.
func Draft(definitions []crdfiles.Definition) ([]byte, error) {
	wanted := slices.DeleteFunc(slices.Clone(definitions), func(d crdfiles.Definition) bool {
		return len(d.CRD.Spec.Versions) == 1 && !d.Webhook && d.Conversion == nil
	})
	if len(wanted) == 0 {
		wanted = definitions
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, d := range wanted {
		r, err := newResource(d)
		if err != nil {
			return nil, err
		}
		steps := &yaml.Node{Kind: yaml.SequenceNode}
		for i, g := range r.guessSteps() {
			steps.Content = append(steps.Content, r.draftStep(r.steps[i], g))
		}
		document := mapping("apiVersion", convert.APIVersion, "kind", convert.Kind, "metadata", mapping("name", d.CRD.Name), "spec", mapping("steps", steps))
		if err := encoder.Encode(document); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return []byte(text.String()), err
}

// draftedRule is a rule, under a heading and with a remark, both of which may be empty.
type draftedRule struct {
	convert.Rule
	heading, remark string
}

func (r *resource) draftStep(step convert.Step, g *guesses) *yaml.Node {
	var rules []draftedRule
	for _, rule := range step.Rules {
		rules = append(rules, draftedRule{Rule: rule})
	}
	for _, rule := range g.likely {
		rules = append(rules, draftedRule{Rule: rule, heading: "Guessed from the schemas: check each."})
	}
	rest := slices.Concat(g.keys(), g.oneSided(g.crossing), g.oneSided(g.back))
	for _, drafted := range rest {
		// One field has one rule, so a list that moves has its keys there.
		if i := slices.IndexFunc(rules, func(other draftedRule) bool { return drafted.Keys != nil && slices.Equal(other.From, drafted.From) }); i >= 0 {
			rules[i].Keys = drafted.Keys
		} else {
			rules = append(rules, drafted)
		}
	}

	list, heading := &yaml.Node{Kind: yaml.SequenceNode}, ""
	for _, rule := range r.compiling(step, rules) {
		node := ruleNode(rule.Rule)
		if rule.heading != heading {
			heading, node.HeadComment = rule.heading, rule.heading
		}
		if rule.remark != "" {
			node.LineComment = printable.String(rule.remark)
		}
		list.Content = append(list.Content, node)
	}
	node := mapping("from", step.From, "to", step.To, "rules", list)
	node.HeadComment = strings.Join(g.unshownValues(), "\n")
	return node
}

// guessSteps returns the guesses for each step, linked to each other.
func (r *resource) guessSteps() (all []*guesses) {
	var crossings []*crossing
	for _, step := range r.steps {
		g := r.guess(step)
		all, crossings = append(all, g), append(crossings, g.crossing)
	}
	link(crossings)
	return all
}

// guess returns only guesses that compile beside the step's own rules.
func (r *resource) guess(step convert.Step) *guesses {
	from, to := r.version(step.From), r.version(step.To)
	g := guess(from, to, step.Rules)
	slices.SortStableFunc(g.likely, func(a, b convert.Rule) int { return cmp.Compare(a.From.String(), b.From.String()) })
	var rules []draftedRule
	for _, rule := range slices.Concat(step.Rules, g.likely) {
		rules = append(rules, draftedRule{Rule: rule})
	}
	g.crossing, g.likely = newCrossing(from, to, step.Rules), nil
	for _, rule := range r.compiling(step, rules)[len(step.Rules):] {
		g.accept(rule.Rule)
	}
	return g
}

// compiling leaves out the rules that the compiler refuses. They begin with the step's own, which stay.
func (r *resource) compiling(step convert.Step, rules []draftedRule) []draftedRule {
	own := len(step.Rules)
	for len(rules) > own {
		step.Rules = nil
		for i, rule := range rules {
			rule.Line = -1 - i
			step.Rules = append(step.Rules, rule.Rule)
		}
		_, mistakes := r.compile(&convert.Conversion{Name: r.CRD.Name, Steps: []convert.Step{step}})
		if len(mistakes) == 0 {
			break
		}
		refused := len(rules) - 1
		for _, m := range mistakes {
			if i := -1 - m.Line; i >= own {
				refused = i
			}
		}
		rules = slices.Delete(rules, refused, refused+1)
	}
	return rules
}

// keys gives a list that declares none its likely keys, if its items have hidden fields.
func (g *guesses) keys() (rules []draftedRule) {
	hidden := slices.Concat(g.outermostUnexplained(), g.back.outermostUnexplained())
	g.source.root.walk(func(a *field) bool {
		b := g.partner(a)
		if b == nil || a.Type != "array" || b.Type != "array" || len(a.XListMapKeys)+len(b.XListMapKeys) > 0 {
			return true
		}
		if rule := g.ownRule(a); rule != nil && (rule.Keys != nil || rule.computes()) {
			return true
		}
		if !slices.ContainsFunc(hidden, func(f *field) bool { return f.enclosingElement() == a.element() || f.enclosingElement() == b.element() }) {
			return true
		}
		for _, name := range keyNames {
			if key := a.element().child(objectpath.Segment{Name: name}); key != nil && key.Type == "string" && g.partner(key) != nil {
				rules = append(rules, draftedRule{Rule: convert.Rule{From: a.path, To: b.path, Keys: []string{name}},
					heading: "Lists whose items have hidden fields: check that the keys identify an item."})
				break
			}
		}
		return true
	})
	return rules
}

func (g *guesses) oneSided(c *crossing) (rules []draftedRule) {
	for _, f := range slices.DeleteFunc(c.outermostUnexplained(), c.passesThrough) {
		rule := draftedRule{Rule: convert.Rule{From: f.path}, heading: fmt.Sprintf("Only at %s. If one was renamed, join its two lines.", c.source.Name)}
		if c != g.crossing {
			rule.From, rule.To = nil, f.path
		}
		if m := f.enclosingMap(); m != nil && c.partner(m) != nil {
			if rule.From, rule.To = m.path, c.partner(m).path; c != g.crossing {
				rule.From, rule.To = rule.To, rule.From
			}
			rule.remark = fmt.Sprintf("for %s: a rename in a map's values needs forward and backward", f)
		} else if other, _ := c.counterpart(f); other != nil {
			rule.remark = fmt.Sprintf("%s here and %s at %s: join them with forward and backward", f.typeName(), other.typeName(), c.target.Name)
		} else if other := g.perhaps[f]; other != nil {
			rule.remark = "perhaps " + other.String()
		} else if f.required && f.Default.Object == nil {
			rule.remark = "required: give it a default"
		}
		rules = append(rules, rule)
	}
	return rules
}

// unshownValues says which values of an enum stay hidden on the other side.
func (g *guesses) unshownValues() (lines []string) {
	for _, c := range []*crossing{g.crossing, g.back} {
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

func ruleNode(rule convert.Rule) *yaml.Node {
	var values *yaml.Node
	if rule.Values != nil {
		values = mapping()
		for _, pair := range rule.Values {
			values.Content = append(values.Content, valueNode(pair.Old), valueNode(pair.New))
		}
	}
	var keys, defaultValue *yaml.Node
	if rule.Keys != nil {
		keys = valueNode(rule.Keys)
	}
	if rule.Default != nil {
		defaultValue = valueNode(rule.Default)
	}
	node := mapping("from", rule.From.String(), "to", rule.To.String(), "default", defaultValue, "values", values, "convert", rule.Convert,
		"key", rule.Key, "value", rule.Value, "forward", rule.Forward, "backward", rule.Backward, "keys", keys)
	if !strings.Contains(rule.Forward+rule.Backward, "\n") && len(rule.Forward+rule.Backward) < 60 {
		node.Style = yaml.FlowStyle
	}
	return node
}

// mapping takes keys, each followed by a string or a node, and leaves out the empty ones.
func mapping(entries ...any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for entry := range slices.Chunk(entries, 2) {
		value, isNode := entry[1].(*yaml.Node)
		if !isNode && entry[1] != "" {
			value = valueNode(entry[1])
		}
		if value != nil {
			node.Content = append(node.Content, valueNode(entry[0]), value)
		}
	}
	return node
}

// valueNode encodes a value that was read from JSON or YAML.
func valueNode(value any) *yaml.Node {
	node := &yaml.Node{}
	_ = node.Encode(value)
	return node
}
