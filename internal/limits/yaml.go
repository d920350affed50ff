package limits

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sync"

	yamltree "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// Parsing YAML can take a hundred times its size in memory before anything is
// counted, so large bodies take turns.
const largeYAMLBytes = 128 << 10

var largeYAML sync.Mutex

// readYAML returns the one document of a body, as it is and as JSON.
func readYAML(body []byte) (document, asJSON []byte, err error) {
	if len(body) > largeYAMLBytes {
		largeYAML.Lock()
		defer largeYAML.Unlock()
	}
	if document, err = onlyDocument(body); err == nil {
		asJSON, err = yaml.YAMLToJSON(document)
	}
	return document, asJSON, err
}

// onlyDocument returns the one document of a YAML body that is not empty. The
// handlers read only the first, and would drop any other without a word.
func onlyDocument(body []byte) ([]byte, error) {
	found := false
	documents := yamltree.NewDecoder(bytes.NewReader(body))
	for index := 0; ; index++ {
		var document yamltree.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return body, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" {
			continue
		}
		if found {
			return nil, errors.New("the body holds several YAML documents, and a request takes one object: send each by itself")
		}
		found = true
		room := MaxBodyBytes
		if err := expand(document.Content[0], 0, &room); err != nil {
			return nil, err
		}
		if index > 0 {
			body = fromLine(body, document.Line)
		}
	}
}

// lineBreak is all that the parser takes for one.
var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

// fromLine empties the lines before the given one, so that errors keep their line numbers.
func fromLine(text []byte, line int) []byte {
	parts := lineBreak.Split(string(text), line)
	return append(bytes.Repeat([]byte("\n"), line-1), parts[len(parts)-1]...)
}

// expand takes from room what a node would fill with its aliases written out.
// The parser bounds their number, but not their size.
func expand(node *yamltree.Node, depth int, room *int) error {
	if node.Kind == yamltree.AliasNode {
		node = node.Alias
	}
	if *room -= len(node.Value) + 1; *room < 0 {
		return tooLarge("with its YAML aliases expanded, the body")
	}
	if depth > MaxDepth {
		return usualShape.tooDeep()
	}
	// This spares a second parse. A map has two nodes to an entry.
	if len(node.Content) > 2*usualShape.entries {
		return usualShape.tooManyEntries()
	}
	for _, child := range node.Content {
		if err := expand(child, depth+1, room); err != nil {
			return err
		}
	}
	return nil
}
