package manifestfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/support/multiset"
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
			for _, comment := range multiset.Subtract(commentsOf(text), commentsOf(converted), func(comment string) string { return comment }) {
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
			eachNode(&root, clearStyles)
		}
		compact := json.Valid(source) || !indentsLists(&root)
		root.Content[0] = editDocument(root.Content[0], d.before, d.after, d.origins)
		encode := func() []byte {
			var text bytes.Buffer
			encoder := yamlv3.NewEncoder(&text)
			if encoder.SetIndent(2); compact {
				encoder.CompactSeqIndent()
			}
			if encoder.Encode(&root) != nil || encoder.Close() != nil {
				return nil
			}
			return text.Bytes()
		}
		if text := encodeKeepingFolds(&root, source, encode); readsAs(text, d.after) {
			return text, nil
		}
		// The encoder gets some values wrong in some styles. Giving those up still keeps the comments and the order.
		for _, change := range [][2]yamlv3.Style{{yamlv3.FoldedStyle, yamlv3.LiteralStyle}, {yamlv3.LiteralStyle, yamlv3.DoubleQuotedStyle}, {yamlv3.FlowStyle, 0}} {
			eachNode(&root, func(node *yamlv3.Node) {
				if node.Style&change[0] != 0 {
					node.Style = change[1]
				}
			})
			if text := encode(); readsAs(text, d.after) {
				return text, nil
			}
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

// clearStyles makes JSON come out as ordinary YAML.
func clearStyles(node *yamlv3.Node) {
	if node.Style = 0; node.Kind == yamlv3.ScalarNode && node.Tag == "!!str" {
		*node = *scalar(node.Value)
	}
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

func commentsOf(text []byte) (comments []string) {
	var root yamlv3.Node
	// What only JSON can read has no comments.
	if !bytes.Contains(text, []byte("#")) || yamlv3.Unmarshal(text, &root) != nil {
		return nil
	}
	eachNode(&root, func(node *yamlv3.Node) {
		for line := range strings.Lines(node.HeadComment + "\n" + node.LineComment + "\n" + node.FootComment) {
			if line = strings.TrimSpace(line); line != "" {
				comments = append(comments, line)
			}
		}
	})
	return comments
}

// eachNode visits a node and all in it, in the order of the text.
func eachNode(node *yamlv3.Node, visit func(*yamlv3.Node)) {
	visit(node)
	for _, child := range node.Content {
		eachNode(child, visit)
	}
}
