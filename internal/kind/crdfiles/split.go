package crdfiles

import yamlv3 "go.yaml.in/yaml/v3"

// Document is one document of a file, for commands that read other kinds than CRDs.
type Document struct{ document }

// Split cuts the content of a YAML or JSON file into documents, as Read does.
func Split(content []byte) (documents []Document) {
	for _, d := range split(file{content: content}) {
		documents = append(documents, Document{d})
	}
	return documents
}

// Text is the document as it was written, in UTF-8.
func (d Document) Text() []byte { return d.content }

// Line is where the document starts in its file.
func (d Document) Line() int { return d.linesBefore + 1 }

// JSON is null for an empty document.
func (d Document) JSON() ([]byte, error) { return d.toJSON() }

// Node has the document's order and styles.
func (d Document) Node() (*yamlv3.Node, error) { return d.node() }
