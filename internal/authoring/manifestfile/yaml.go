package manifestfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/support/yamltext"
)

// YAML returns the documents. Those that pass through are as they were written,
// and the others keep their order of keys, their styles and their comments.
func (c *Converter) YAML() ([]byte, error) {
	var texts [][]byte
	for _, d := range c.documents {
		text := bytes.ReplaceAll(d.Text(), []byte("\r\n"), []byte("\n"))
		if d.after != nil {
			converted, err := d.render(text)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", d.place, err)
			}
			for _, comment := range lostComments(text, converted) {
				c.Notes = append(c.Notes, fmt.Sprintf("%s: the comment %q has no place at %s, and is left out.", d.place, comment, c.to.Version))
			}
			text = converted
		}
		if !bytes.HasSuffix(text, []byte("\n")) {
			text = append(text, '\n')
		}
		texts = append(texts, text)
	}
	return bytes.Join(texts, []byte("---\n")), nil
}

func (d document) render(source []byte) ([]byte, error) {
	var root yamlv3.Node
	if yamlv3.Unmarshal(source, &root) == nil && len(root.Content) == 1 {
		if json.Valid(source) {
			unstyle(&root)
		}
		e := editor{moved: map[string]entry{}}
		e.findMoved(root.Content[0], d.before, d.after)
		var text bytes.Buffer
		encoder := yamlv3.NewEncoder(&text)
		encoder.SetIndent(2)
		if json.Valid(source) || !indentsLists(&root) {
			encoder.CompactSeqIndent()
		}
		root.Content[0] = e.edit(root.Content[0], d.before, d.after)
		// An alias whose anchor was rewritten, for one, would not read back.
		if encoder.Encode(&root) == nil && encoder.Close() == nil && readsAs(text.Bytes(), d.after) {
			return text.Bytes(), nil
		}
	}
	text, err := json.Marshal(d.after)
	if err != nil {
		return nil, err
	}
	var plain bytes.Buffer
	err = yamltext.FromJSON(&plain, bytes.NewReader(text))
	return plain.Bytes(), err
}

func indentsLists(node *yamlv3.Node) bool {
	for i, child := range node.Content {
		isBlockList := node.Kind == yamlv3.MappingNode && i%2 == 1 && child.Kind == yamlv3.SequenceNode && child.Style != yamlv3.FlowStyle
		if isBlockList && child.Line > node.Content[i-1].Line && child.Column > node.Content[i-1].Column || indentsLists(child) {
			return true
		}
	}
	return false
}

func readsAs(text []byte, want any) bool {
	var got any
	text, err := yaml.YAMLToJSON(text)
	return err == nil && kjson.UnmarshalCaseSensitivePreserveInts(text, &got) == nil && reflect.DeepEqual(got, want)
}

func unstyle(node *yamlv3.Node) {
	if node.Style = 0; node.Kind == yamlv3.ScalarNode && node.Tag == "!!str" {
		*node = *scalar(node.Value)
	}
	for _, child := range node.Content {
		unstyle(child)
	}
}

// entry is a key of a mapping as it was written, with its value.
type entry struct {
	key, node *yamlv3.Node
	value     any
}

type editor struct {
	// moved holds the entries that left their place, by their value, so that their comments can follow.
	moved map[string]entry
}

func entriesOf(node *yamlv3.Node, value any) (entries []entry) {
	if fields, isObject := value.(map[string]any); isObject && node.Kind == yamlv3.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if value, isField := fields[pair[0].Value]; isField {
				entries = append(entries, entry{pair[0], pair[1], value})
			}
		}
	}
	return entries
}

func (e editor) findMoved(node *yamlv3.Node, before, after any) {
	if node.Kind == yamlv3.SequenceNode {
		for i, item := range node.Content {
			e.findMoved(item, itemAt(before, i), itemAt(after, i))
		}
	}
	fields, _ := after.(map[string]any)
	for _, old := range entriesOf(node, before) {
		if _, stays := fields[old.key.Value]; !stays {
			e.moved[fingerprint(old.value)] = old
		}
		e.findMoved(old.node, old.value, fields[old.key.Value])
	}
}

// fingerprint ignores case, as a moved value often changes nothing else.
func fingerprint(value any) string { return strings.ToLower(fmt.Sprint(value)) }

// edit returns a node for after, made of the parts of node, which held before.
func (e editor) edit(node *yamlv3.Node, before, after any) *yamlv3.Node {
	if node.Kind != 0 && reflect.DeepEqual(before, after) {
		return node
	}
	var edited *yamlv3.Node
	switch after := after.(type) {
	case map[string]any:
		edited = e.editMapping(node, before, after)
	case []any:
		edited = &yamlv3.Node{Kind: yamlv3.SequenceNode}
		for i, item := range after {
			old := &yamlv3.Node{}
			if node.Kind == yamlv3.SequenceNode && i < len(node.Content) {
				old = node.Content[i]
			}
			edited.Content = append(edited.Content, e.edit(old, itemAt(before, i), item))
		}
	default:
		edited = scalar(after)
	}
	if edited.Kind == node.Kind && len(node.Content) > 0 {
		edited.Style = node.Style
	}
	edited.HeadComment, edited.FootComment = node.HeadComment, node.FootComment
	if edited.Kind == node.Kind {
		edited.LineComment = node.LineComment
	}
	return edited
}

func (e editor) editMapping(node *yamlv3.Node, before any, after map[string]any) *yamlv3.Node {
	edited, rest := &yamlv3.Node{Kind: yamlv3.MappingNode}, maps.Clone(after)
	for _, old := range entriesOf(node, before) {
		if value, stays := rest[old.key.Value]; stays {
			edited.Content = append(edited.Content, old.key, e.edit(old.node, old.value, value))
			delete(rest, old.key.Value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		key, old := scalar(name), entry{node: &yamlv3.Node{}}
		if moved, found := e.moved[fingerprint(rest[name])]; found {
			old, key.HeadComment, key.LineComment, key.FootComment = moved, moved.key.HeadComment, moved.key.LineComment, moved.key.FootComment
			delete(e.moved, fingerprint(rest[name]))
		}
		edited.Content = append(edited.Content, key, e.edit(old.node, old.value, rest[name]))
	}
	return edited
}

// scalar encodes a JSON value, which cannot fail.
func scalar(value any) *yamlv3.Node {
	node := &yamlv3.Node{}
	_ = node.Encode(value)
	return node
}

// checkKeys refuses a repeated key, of which a conversion would keep only the last.
func checkKeys(node *yamlv3.Node) error {
	seen := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 0 && child.Value != "<<" {
			if seen[child.Value] {
				return fmt.Errorf("line %d repeats the key %q: keep one", child.Line, child.Value)
			}
			seen[child.Value] = true
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

func lostComments(source, converted []byte) (lost []string) {
	var root yamlv3.Node
	var visit func(*yamlv3.Node)
	visit = func(node *yamlv3.Node) {
		for line := range strings.Lines(node.HeadComment + "\n" + node.LineComment + "\n" + node.FootComment) {
			if line = strings.TrimSpace(line); !bytes.Contains(converted, []byte(line)) {
				lost = append(lost, line)
			}
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	// What only JSON can read has no comments.
	if yamlv3.Unmarshal(source, &root) == nil {
		visit(&root)
	}
	return lost
}

func itemAt(list any, i int) any {
	if items, _ := list.([]any); i < len(items) {
		return items[i]
	}
	return nil
}
