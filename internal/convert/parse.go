package convert

import (
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/objectpath"
)

var (
	documentKeys = []string{"apiVersion", "kind", "metadata", "spec"}
	metadataKeys = []string{"name", "namespace", "labels", "annotations"}
	specKeys     = []string{"steps"}
	stepKeys     = []string{"from", "to", "rules"}
	ruleKeys     = []string{"from", "to", "default", "values", "convert", "key", "value", "forward", "backward", "keys"}
)

// maxNodes bounds what aliases can make of a small document.
const maxNodes = 200_000

// ParseConversion reads one Conversion document. The result is never nil: it
// holds the steps and rules that have no mistake, so that Compile can report on those too.
func ParseConversion(file string, document *yaml.Node) (*Conversion, []Mistake) {
	if document.Kind == yaml.DocumentNode && len(document.Content) == 1 {
		document = document.Content[0]
	}
	p := &parser{file: file}
	conversion := &Conversion{File: file, Line: document.Line}
	if budget := maxNodes; !withinBudget(document, &budget) {
		p.fail(document, "a Conversion may hold %d values, with its aliases written out", maxNodes)
		return conversion, p.mistakes
	}
	top := p.mapping(document, "a Conversion", documentKeys)
	for _, fixed := range [][2]string{{"apiVersion", APIVersion}, {"kind", Kind}} {
		if got := p.required(document, top, fixed[0], "a Conversion"); got != "" && got != fixed[1] {
			p.fail(top[fixed[0]], "%s is %q; did you mean %s?", fixed[0], got, fixed[1])
		}
	}
	metadata := p.mapping(top["metadata"], "metadata", metadataKeys)
	if conversion.Name = p.text(metadata["name"], "name"); conversion.Name == "" {
		p.fail(document, "a Conversion needs metadata.name, which is the name of its CRD")
	} else {
		conversion.Line = metadata["name"].Line
	}
	for _, node := range p.sequence(p.mapping(top["spec"], "spec", specKeys)["steps"], "steps") {
		if step := p.step(node); step.From != "" && step.To != "" {
			conversion.Steps = append(conversion.Steps, step)
		}
	}
	slices.SortStableFunc(p.mistakes, func(a, b Mistake) int { return a.Line - b.Line })
	return conversion, p.mistakes
}

type parser struct {
	file     string
	mistakes []Mistake
}

func (p *parser) fail(at *yaml.Node, format string, args ...any) {
	p.mistakes = append(p.mistakes, Mistake{File: p.file, Line: at.Line, Message: fmt.Sprintf(format, args...)})
}

func (p *parser) step(node *yaml.Node) Step {
	keys := p.mapping(node, "a step", stepKeys)
	step := Step{Line: node.Line, From: p.required(node, keys, "from", "a step"), To: p.required(node, keys, "to", "a step")}
	for _, node := range p.sequence(keys["rules"], "rules") {
		before := len(p.mistakes)
		rule := p.rule(node)
		if len(p.mistakes) == before {
			p.checkCombination(node, &rule)
		}
		if len(p.mistakes) == before {
			step.Rules = append(step.Rules, rule)
		}
	}
	return step
}

func (p *parser) rule(node *yaml.Node) Rule {
	keys := p.mapping(node, "a rule", ruleKeys)
	rule := Rule{
		Line: node.Line, lines: map[string]int{},
		Default: p.value(keys["default"]), Values: p.values(keys["values"]),
		Convert: p.text(keys["convert"], "convert"), Key: p.text(keys["key"], "key"), Value: p.text(keys["value"], "value"),
		Forward: p.text(keys["forward"], "forward"), Backward: p.text(keys["backward"], "backward"),
	}
	rule.From, rule.FromPaths = p.side(keys["from"], "from")
	rule.To, rule.ToPaths = p.side(keys["to"], "to")
	for _, key := range p.sequence(keys["keys"], "keys") {
		rule.Keys = append(rule.Keys, p.text(key, "each of keys"))
	}
	for _, key := range ruleKeys {
		value, ok := keys[key]
		if !ok {
			continue
		}
		rule.lines[key] = value.Line
		if given := resolved(value); given == nil || key != "default" && given.Value == "" && len(given.Content) == 0 {
			p.fail(value, "%s is empty; give it a value or remove it", key)
		}
	}
	if rule.Convert != "" && !slices.Contains(builtinNames, rule.Convert) {
		p.fail(keys["convert"], "there is no conversion %q%s", rule.Convert, didYouMean(rule.Convert, builtinNames))
	}
	return rule
}

// checkCombination refuses keys that make no sense together.
func (p *parser) checkCombination(node *yaml.Node, rule *Rule) {
	ways := 0
	for _, used := range []bool{rule.Values != nil, rule.Convert != "", rule.Forward != ""} {
		if used {
			ways++
		}
	}
	bothSides := rule.From != nil && rule.To != nil
	needsItemFields := rule.Convert == mapToList || rule.Convert == listToMap
	switch {
	case rule.From == nil && rule.To == nil:
		p.fail(node, "a rule needs from, to or both")
	case (rule.Forward == "") != (rule.Backward == ""):
		p.fail(node, "a rule needs both forward and backward, or neither")
	case ways > 1:
		p.fail(node, "a rule takes only one of values, convert, and forward with backward")
	case !bothSides && (ways > 0 || rule.Keys != nil):
		p.fail(node, "values, convert, forward, backward and keys need both from and to, even if the two are the same")
	case !bothSides && (rule.FromPaths != nil || rule.ToPaths != nil):
		p.fail(node, "several paths need both from and to; for fields that exist on one side alone, write a rule for each")
	case rule.FromPaths != nil && rule.ToPaths != nil && (!areNamed(rule.FromPaths) || !areNamed(rule.ToPaths)):
		p.fail(node, "a list of paths needs a single path on the other side; name the paths of both sides, and add forward and backward")
	case rule.HasNamedPaths() && rule.Forward == "":
		p.fail(node, "named paths need forward and backward; to move fields as they are, write a rule for each")
	case rule.HasNamedPaths() && rule.Keys != nil:
		p.fail(node, "keys is for a list, and named paths are an object; remove keys")
	case needsItemFields && (rule.Key == "" || rule.Value == "" || rule.Key == rule.Value):
		p.fail(node, "%s needs key and value, the names of an item's two fields", rule.Convert)
	case !needsItemFields && (rule.Key != "" || rule.Value != ""):
		p.fail(node, "key and value belong to convert: MapToList or ListToMap; did you mean keys or values?")
	}
}

// pathName is what an expression can spell as a field of self.
var pathName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*$`)

// side reads from or to: one path, a list of paths, or a mapping of names to paths.
func (p *parser) side(node *yaml.Node, key string) (first Path, all []NamedPath) {
	if node = resolved(node); node == nil || node.Kind == yaml.ScalarNode {
		return p.path(node, key), nil
	}
	add := func(name string, at *yaml.Node) {
		before := len(p.mistakes)
		path := p.path(at, "each path of "+key)
		if path == nil && len(p.mistakes) == before {
			p.fail(at, "%s has an empty path; give it one such as .spec.size, or remove it", key)
		}
		all = append(all, NamedPath{Name: name, Path: path})
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			add("", item)
		}
	} else {
		for _, entry := range p.entries(node) {
			name := entry.key.Value
			if !pathName.MatchString(name) {
				p.fail(entry.key, "%q cannot name a path, as an expression could not spell it; use letters and digits, as in {host: .spec.host}", name)
			} else if slices.ContainsFunc(all, func(earlier NamedPath) bool { return earlier.Name == name }) {
				p.fail(entry.key, "%s has the name %s twice; give each path its own", key, name)
			}
			add(name, entry.value)
		}
	}
	if len(all) == 0 {
		return nil, nil
	}
	return all[0].Path, all
}

func (p *parser) path(node *yaml.Node, key string) Path {
	text := p.text(node, key)
	if text == "" {
		return nil
	}
	path, err := objectpath.Parse(text)
	if err != nil {
		p.fail(node, "%s: %q is not a path: %v", key, text, err)
		p.mistakes[len(p.mistakes)-1].Path = text
	}
	return path
}

func (p *parser) values(node *yaml.Node) []ValuePair {
	if node = resolved(node); node == nil {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		p.fail(node, "values must be a mapping of old values to new ones")
		return nil
	}
	var pairs []ValuePair
	for _, entry := range p.entries(node) {
		old, updated := resolved(entry.key), resolved(entry.value)
		if old == nil || updated == nil || old.Kind != yaml.ScalarNode || updated.Kind != yaml.ScalarNode {
			p.fail(entry.key, "values maps strings, numbers and booleans; use forward and backward for anything else")
			continue
		}
		pairs = append(pairs, ValuePair{Old: p.value(old), New: p.value(updated)})
	}
	return pairs
}
