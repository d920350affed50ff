package lint

import (
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/printable"
)

// draftText returns one Conversion. An offered rule becomes a real one when the "# " before each of its lines is removed.
func draftText(name string, notes []string, steps []*draftedStep) string {
	var text strings.Builder
	write := func(prefix string, lines ...string) {
		for _, line := range lines {
			text.WriteString(prefix + line + "\n")
		}
	}
	write("# ", notes...)
	write("", yamlLines(mapping("apiVersion", convert.APIVersion, "kind", convert.Kind, "metadata", mapping("name", name)))...)
	write("", "spec:", "  steps:"+emptyList(len(steps)))
	for _, s := range steps {
		write("  # ", s.unshownValues()...)
		write("  ", yamlLines(sequenceOf(mapping("from", s.source.Name, "to", s.target.Name)))...)
		write("    ", "rules:"+emptyList(len(s.rules)+len(s.offered)))
		heading := ""
		for i, rule := range slices.Concat(s.rules, s.offered) {
			if rule.heading != heading {
				heading = rule.heading
				write("    # ", heading)
			}
			lines := yamlLines(sequenceOf(ruleNode(rule.Rule)))
			if rule.remark != "" {
				lines[0] += " # " + printable.String(rule.remark)
			}
			if i < len(s.rules) {
				write("    ", lines...)
			} else {
				write("    # ", lines...)
			}
		}
	}
	return text.String()
}

func emptyList(length int) string {
	if length == 0 {
		return " []"
	}
	return ""
}

func sequenceOf(item *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item}}
}

// yamlLines encodes a node that was made here, which cannot fail.
func yamlLines(node *yaml.Node) []string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_, _ = encoder.Encode(node), encoder.Close()
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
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
	node := mapping("from", sideNode(rule.From, rule.FromPaths), "to", sideNode(rule.To, rule.ToPaths), "default", defaultValue, "values", values, "convert", rule.Convert,
		"key", rule.Key, "value", rule.Value, "forward", rule.Forward, "backward", rule.Backward, "keys", keys)
	if !strings.Contains(rule.Forward+rule.Backward, "\n") && len(rule.Forward+rule.Backward) < 60 {
		node.Style = yaml.FlowStyle
	}
	return node
}

// sideNode returns a rule's from or to, or nil if it has none.
func sideNode(first objectpath.Path, side []convert.NamedPath) *yaml.Node {
	switch {
	case side == nil && first == nil:
		return nil
	case side == nil:
		return valueNode(first.String())
	}
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, named := range side {
		if named.Name != "" {
			node.Kind, node.Content = yaml.MappingNode, append(node.Content, valueNode(named.Name))
		}
		node.Content = append(node.Content, valueNode(named.Path.String()))
	}
	return node
}

// mapping makes a YAML mapping from keys that are each followed by a string or a node. It leaves out empty values.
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
	// YAML breaks lines at these, which would end the comment around an offered rule.
	if strings.ContainsAny(node.Value, "\u0085\u2028\u2029") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
