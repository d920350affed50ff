// Package dump prints stored JSON documents as JSON or YAML, one at a time and
// with nothing in them that a terminal would obey.
package dump

import (
	"bytes"
	"encoding/json"
	"io"

	"go.yaml.in/yaml/v2"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/support/printable"
)

// Format is JSON or YAML.
type Format string

// The formats.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// Object prints one document.
func Object(w io.Writer, format Format, document []byte) error {
	if format == YAML {
		return writeYAML(w, document, func(object any) any { return object })
	}
	return writeJSON(w, "", document, "", "\n")
}

// List prints documents as the items of a v1 List.
type List struct {
	w      io.Writer
	format Format
	begun  bool
}

// NewList returns a list that has printed nothing yet.
func NewList(w io.Writer, format Format) *List { return &List{w: w, format: format} }

const (
	yamlHead = "apiVersion: v1\nkind: List\nitems:"
	jsonHead = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": ["
)

// Add prints an item.
func (l *List) Add(document []byte) error {
	first := !l.begun
	l.begun = true
	if l.format == JSON {
		before := ","
		if first {
			before = jsonHead
		}
		return writeJSON(l.w, before+"\n    ", document, "    ", "")
	}
	if first {
		if _, err := io.WriteString(l.w, yamlHead+"\n"); err != nil {
			return err
		}
	}
	return writeYAML(l.w, document, func(object any) any { return []any{object} })
}

// Close ends the list.
func (l *List) Close() error {
	var tail string
	switch {
	case l.format == JSON && l.begun:
		tail = "\n  ]\n}\n"
	case l.format == JSON:
		tail = jsonHead + "]\n}\n"
	case !l.begun:
		tail = yamlHead + " []\n"
	}
	_, err := io.WriteString(l.w, tail)
	return err
}

func writeJSON(w io.Writer, before string, document []byte, margin, after string) error {
	out := bytes.NewBufferString(before)
	if err := json.Indent(out, bytes.TrimSpace(document), margin, "  "); err != nil {
		return err
	}
	out.WriteString(after)
	_, err := w.Write(printable.JSON(out.Bytes()))
	return err
}

// writeYAML does not use sigs.k8s.io/yaml, which parses JSON as YAML and so
// fails on control characters that JSON allows.
func writeYAML(w io.Writer, document []byte, wrap func(any) any) error {
	var object any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(document, &object); err != nil {
		return err
	}
	text, err := yaml.Marshal(wrap(object))
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
