package extent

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

var errSeveralDocuments = errors.New("the body holds several YAML documents, and a request takes one object: send each by itself")

// ReadYAML returns the one document of a body, as it is and as JSON.
func ReadYAML(body []byte) (document, asJSON []byte, err error) {
	return Body.readYAML(body, yaml.YAMLToJSON)
}

func (l Limit) readYAML(body []byte, toJSON func([]byte) ([]byte, error)) (document, asJSON []byte, err error) {
	if len(body) > largeYAMLBytes {
		largeYAML.Lock()
		defer largeYAML.Unlock()
	}
	if document, err = l.onlyDocument(body); err == nil {
		asJSON, err = toJSON(document)
	}
	return document, asJSON, err
}

// onlyDocument returns the one document of a YAML body that is not empty. The
// handlers read only the first, and would drop any other without a word.
func (l Limit) onlyDocument(body []byte) ([]byte, error) {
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
			return nil, errSeveralDocuments
		}
		found = true
		room := MaxBytes
		if err := l.expand(document.Content[0], 0, &room); err != nil {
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
func (l Limit) expand(node *yamltree.Node, depth int, room *int) error {
	if node.Kind == yamltree.AliasNode {
		node = node.Alias
	}
	if *room -= len(node.Value) + 1; *room < 0 {
		return TooLarge("with its YAML aliases expanded, " + l.subject)
	}
	if depth > MaxDepth {
		return l.TooDeep()
	}
	// This spares a second parse. A map has two nodes to an entry.
	if len(node.Content) > 2*l.Entries {
		return l.TooManyEntries()
	}
	for _, child := range node.Content {
		if err := l.expand(child, depth+1, room); err != nil {
			return err
		}
	}
	return nil
}
