package crdfiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"
)

// Document is one YAML document, or one JSON value.
type Document struct {
	file
	// linesBefore counts the lines of the file that precede it.
	linesBefore int
	isJSON      bool
}

var (
	separator = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	anchor    = regexp.MustCompile(`[\s\[{,]&[\w-]`)
	// templateAction matches a line that starts with {{, or a value that does, in [...] and {...} too.
	templateAction = regexp.MustCompile(`(?m)^[ \t-]*(\S+:[ \t]+\S*)?\{\{|[\[{,] *([\w./-]+: +)?\{\{`)
	// barePath matches a rule's path that YAML would take for the start of a list.
	barePath      = regexp.MustCompile(`[{,] *(?:from|to): +(\.[^\s,}]*\[[^\s,}]*)`)
	lineInError   = regexp.MustCompile(`line \d+`)
	byteOrderMark = []byte("\uFEFF")
)

const unrendered = "this is a Helm template that was not rendered: give the output of 'helm template' instead"

// Split cuts the content of a YAML or JSON file into documents, for commands that read other kinds than CRDs.
func Split(content []byte) []Document { return split(file{content: content}) }

// Text is the document as it was written, in UTF-8.
func (d Document) Text() []byte { return d.content }

// Line is where the document starts in its file.
func (d Document) Line() int { return d.linesBefore + 1 }

// split cuts a file into documents, so that those of a bundle are parsed in parallel.
func split(f file) []Document {
	// PowerShell saves UTF-16.
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), f.content)
	if err != nil {
		content = f.content
	}
	var documents []Document
	start, startLine, offset, lines := 0, 0, 0, 0
	cut := func() {
		f.content = bytes.TrimPrefix(content[start:offset], byteOrderMark)
		documents = append(documents, Document{file: f, linesBefore: startLine}.splitJSON()...)
	}
	for line := range bytes.Lines(content) {
		// Files that were joined with cat keep their marks.
		if bare := bytes.TrimPrefix(line, byteOrderMark); len(bare) >= 3 && (bare[0] == '-' || bare[0] == '.') && separator.Match(bare) {
			cut()
			start, startLine = offset+len(line)-len(bare)+len("---"), lines
			if len(bytes.TrimSpace(bare)) == len("---") {
				start, startLine = offset+len(line), lines+1
			}
		}
		offset, lines = offset+len(line), lines+1
	}
	cut()
	return documents
}

// splitJSON returns the values of a document that is JSON, or else the document.
func (d Document) splitJSON() []Document {
	if !bytes.HasPrefix(bytes.TrimSpace(d.content), []byte("{")) {
		return []Document{d}
	}
	var values []Document
	linesBefore, counted := d.linesBefore, 0
	for decoder := json.NewDecoder(bytes.NewReader(d.content)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			return []Document{d}
		}
		start := int(decoder.InputOffset()) - len(raw)
		linesBefore, counted = linesBefore+bytes.Count(d.content[counted:start], []byte("\n")), start
		value := Document{file: d.file, linesBefore: linesBefore, isJSON: true}
		value.content = raw
		values = append(values, value)
	}
}

// JSON reads YAML as kubectl does. It is null for an empty document.
func (d Document) JSON() ([]byte, error) {
	if d.isJSON {
		return d.content, nil
	}
	// A document in braces ends at the closing one, and the parser would not look at what follows.
	if anchor.Match(d.content) || bytes.HasPrefix(bytes.TrimSpace(d.content), []byte("{")) {
		root, err := d.Node()
		if err != nil {
			return nil, err
		}
		if expandedSize(root, map[*yamlv3.Node]int{}) > len(d.content)+4*maxCRDBytes {
			return nil, fmt.Errorf("line %d: the aliases of this document add more than %d MiB to it", d.linesBefore+1, 4*maxCRDBytes>>20)
		}
	}
	data, err := yaml.YAMLToJSON(d.content)
	if err != nil {
		return nil, d.explain(err)
	}
	return data, nil
}

// Node parses the document with its order and its lines in the file.
func (d Document) Node() (*yamlv3.Node, error) {
	var root yamlv3.Node
	decoder := yamlv3.NewDecoder(bytes.NewReader(d.content))
	for _, into := range []*yamlv3.Node{&root, {}} {
		if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
			return nil, d.explain(err)
		}
	}
	var renumber func(*yamlv3.Node)
	renumber = func(n *yamlv3.Node) {
		n.Line += d.linesBefore
		for _, child := range n.Content {
			renumber(child)
		}
	}
	renumber(&root)
	if len(root.Content) == 0 {
		return &root, nil
	}
	return root.Content[0], nil
}

func (d Document) explain(err error) error {
	if at := templateAction.FindIndex(d.content); at != nil {
		return fmt.Errorf("line %d: %s", d.linesBefore+bytes.Count(d.content[:at[1]], []byte("\n"))+1, unrendered)
	}
	message := lineInError.ReplaceAllStringFunc(strings.TrimPrefix(err.Error(), "yaml: "), func(phrase string) string {
		line, _ := strconv.Atoi(phrase[len("line "):])
		return "line " + strconv.Itoa(line+d.linesBefore)
	})
	if at := barePath.FindSubmatchIndex(d.content); at != nil {
		message += fmt.Sprintf("; inside {…}, a path with brackets needs quotes, as on line %d: %q",
			d.linesBefore+bytes.Count(d.content[:at[2]], []byte("\n"))+1, d.content[at[2]:at[3]])
	}
	return errors.New("not valid YAML or JSON: " + message)
}

// expandedSize estimates the bytes of a node with its aliases written out, up to more than any limit.
func expandedSize(n *yamlv3.Node, known map[*yamlv3.Node]int) int {
	const beyondLimits = 4 * maxTotalBytes
	if n.Alias != nil {
		return known[n.Alias]
	}
	if n.Anchor != "" {
		// An alias that is met meanwhile makes the node contain itself.
		known[n] = beyondLimits
	}
	size := len(n.Value) + 1
	for _, child := range n.Content {
		size = min(size+expandedSize(child, known), beyondLimits)
	}
	if n.Anchor != "" {
		known[n] = size
	}
	return size
}
