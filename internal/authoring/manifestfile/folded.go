package manifestfile

import (
	"bytes"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
)

// The encoder joins the lines of folded text, and changes its value if one of them is indented. So such text
// is read and written as literal text, which keeps its lines, and only its indicator is changed and changed back.

// withIndicator returns a document in which the nth node begins with another indicator of block text, for each n that pick accepts.
func withIndicator(text []byte, old, updated byte, pick func(n int, node *yamlv3.Node) bool) []byte {
	var root yamlv3.Node
	if yamlv3.Unmarshal(text, &root) != nil {
		return text
	}
	text = bytes.Clone(text)
	lines, n := bytes.SplitAfter(text, []byte("\n")), 0
	eachNode(&root, func(node *yamlv3.Node) {
		if n++; !pick(n-1, node) || node.Line > len(lines) {
			return
		}
		rest := lines[node.Line-1]
		for range node.Column - 1 {
			_, size := utf8.DecodeRune(rest)
			rest = rest[size:]
		}
		// An anchor or a tag may come first.
		if i := bytes.IndexByte(rest, old); i >= 0 {
			rest[i] = updated
		}
	})
	return text
}

func isFolded(node *yamlv3.Node) bool { return node.Style&yamlv3.FoldedStyle != 0 }

// encodeKeepingFolds encodes a tree whose folded nodes were read from source.
func encodeKeepingFolds(root *yamlv3.Node, source []byte, encode func() []byte) []byte {
	var nodes []*yamlv3.Node
	folded := map[int]yamlv3.Node{}
	eachNode(root, func(node *yamlv3.Node) {
		if isFolded(node) {
			folded[len(nodes)] = *node
		}
		nodes = append(nodes, node)
	})
	if len(folded) == 0 {
		return encode()
	}
	var literal yamlv3.Node
	if yamlv3.Unmarshal(withIndicator(source, '>', '|', func(_ int, node *yamlv3.Node) bool { return isFolded(node) }), &literal) != nil {
		return nil
	}
	lines := map[[2]int]string{}
	eachNode(&literal, func(node *yamlv3.Node) { lines[[2]int{node.Line, node.Column}] = node.Value })
	for n, node := range folded {
		nodes[n].Style, nodes[n].Value = yamlv3.LiteralStyle, lines[[2]int{node.Line, node.Column}]
	}
	text := encode()
	for n, node := range folded {
		*nodes[n] = node
	}
	return withIndicator(text, '|', '>', func(n int, _ *yamlv3.Node) bool { return folded[n].Kind != 0 })
}
