package crdfiles

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/convert"
)

// PackedSuffix ends the name of a file that holds what Pack returns. Read takes such files too.
const PackedSuffix = ".crd.gz"

// Digest is the same for two definitions that differ only in spelling, in comments or in what a cluster adds.
func (d Definition) Digest() string {
	sum := sha256.Sum256(d.text)
	return hex.EncodeToString(sum[:8])
}

// Pack returns the definition as a YAML file, compressed with gzip, which fits a value in etcd.
func (d Definition) Pack() []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	// Writing to memory cannot fail.
	_, _ = w.Write(d.text)
	_ = w.Close()
	return packed.Bytes()
}

// Unpack undoes Pack. It does not validate the CRD again: a server has taken
// it, and its objects must stay readable whatever a later release refuses.
func Unpack(name string, packed []byte) (Definition, error) {
	content, err := readUpTo(bytes.NewReader(packed), true, maxTotalBytes)
	if err != nil {
		return Definition{}, Mistakes{{File: name, Message: "cannot be unpacked: " + err.Error()}}
	}
	a := assembly{set: &Set{Skipped: map[string]int{}}}
	a.assemble(slices.Concat(inParallel(split(file{name: name, content: content}), Document.objects)...), decodeCRD)
	if err := a.mistakes.orNil(); err != nil {
		return Definition{}, err
	}
	if len(a.set.Definitions) != 1 {
		return Definition{}, Mistakes{{File: name, Message: "does not hold exactly one CRD"}}
	}
	d := a.set.Definitions[0]
	d.text = content
	return d, nil
}

// conversionText writes a Conversion in one spelling. It keeps the order of keys, which can decide a rule's way back.
func conversionText(name string, node *yamlv3.Node) ([]byte, error) {
	var parts struct{ Spec yamlv3.Node }
	if err := node.Decode(&parts); err != nil {
		return nil, err
	}
	bare := struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
		Metadata   struct{ Name string }
		Spec       *yamlv3.Node `yaml:",omitempty"`
	}{APIVersion: convert.APIVersion, Kind: convert.Kind}
	bare.Metadata.Name = name
	if !parts.Spec.IsZero() {
		bare.Spec = plain(&parts.Spec)
	}
	return yamlv3.Marshal(bare)
}

// plain copies a node without its comments, styles and aliases.
func plain(n *yamlv3.Node) *yamlv3.Node {
	if n.Alias != nil {
		return plain(n.Alias)
	}
	copied := &yamlv3.Node{Kind: n.Kind, Tag: n.ShortTag(), Value: n.Value}
	if copied.Tag == "!!str" {
		copied.Style = yamlv3.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		copied.Content = append(copied.Content, plain(child))
	}
	return copied
}
