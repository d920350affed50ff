package convert

import (
	"cmp"
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func withinBudget(node *yaml.Node, budget *int) bool {
	if *budget--; *budget < 0 {
		return false
	}
	if node.Alias != nil {
		return withinBudget(node.Alias, budget)
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !withinBudget(child, budget) })
}

// resolved follows aliases, and returns nil for a node that is missing or null.
func resolved(node *yaml.Node) *yaml.Node {
	for node != nil && node.Alias != nil {
		node = node.Alias
	}
	if node == nil || node.ShortTag() == "!!null" {
		return nil
	}
	return node
}

func (p *parser) mapping(node *yaml.Node, what string, allowed []string) map[string]*yaml.Node {
	if node = resolved(node); node == nil {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		p.fail(node, "%s must be a mapping", what)
		return nil
	}
	keys := map[string]*yaml.Node{}
	for _, entry := range p.entries(node) {
		key := entry.key
		switch {
		case !slices.Contains(allowed, key.Value):
			p.fail(key, "unknown key %q in %s%s", key.Value, what, didYouMean(key.Value, allowed))
		case keys[key.Value] != nil:
			p.fail(key, "%s has the key %s twice", what, key.Value)
		default:
			keys[key.Value] = entry.value
		}
	}
	return keys
}

type yamlEntry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, and then those that << merges in and no earlier one overrides.
func (p *parser) entries(node *yaml.Node) (entries []yamlEntry) {
	var merged []*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := cmp.Or(pair[0].Alias, pair[0])
		if value := resolved(pair[1]); key.ShortTag() != "!!merge" {
			entries, seen[key.Value] = append(entries, yamlEntry{key, pair[1]}), true
		} else if value != nil && value.Kind == yaml.SequenceNode {
			merged = append(merged, value.Content...)
		} else {
			merged = append(merged, pair[1])
		}
	}
	for _, source := range merged {
		mapping := resolved(source)
		if mapping == nil || mapping.Kind != yaml.MappingNode {
			p.fail(source, "<< takes a mapping, or a list of them")
			continue
		}
		for _, entry := range p.entries(mapping) {
			if !seen[entry.key.Value] {
				entries, seen[entry.key.Value] = append(entries, entry), true
			}
		}
	}
	return entries
}

func (p *parser) sequence(node *yaml.Node, what string) []*yaml.Node {
	if node = resolved(node); node == nil {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		p.fail(node, "%s must be a list", what)
		return nil
	}
	return node.Content
}

func (p *parser) text(node *yaml.Node, what string) string {
	if node = resolved(node); node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode {
		p.fail(node, "%s must be a string; put it in quotes", what)
	}
	return node.Value
}

func (p *parser) required(parent *yaml.Node, keys map[string]*yaml.Node, key, what string) string {
	before := len(p.mistakes)
	text := p.text(keys[key], key)
	if text == "" && len(p.mistakes) == before {
		p.fail(parent, "%s needs %s", what, key)
	}
	return text
}

// value returns a node as JSON would hold it.
func (p *parser) value(node *yaml.Node) any {
	if node = resolved(node); node == nil {
		return nil
	}
	if node.ShortTag() == "!!timestamp" {
		return node.Value
	}
	var decoded, value any
	var data []byte
	err := node.Decode(&decoded)
	if err == nil {
		data, err = json.Marshal(decoded)
	}
	if err == nil {
		err = utiljson.Unmarshal(data, &value)
	}
	if err != nil {
		p.fail(node, "this is not a value that JSON can hold: %v", err)
	}
	return value
}
