// Package yamltext goes between JSON and YAML without changing any text. The
// usual way, reading JSON with a YAML parser, fails on some characters and
// replaces others.
package yamltext

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// FromJSON writes a JSON object as YAML, with its fields in order of name. It
// holds only one of a list's items, or of a table's rows, at a time.
func FromJSON(w io.Writer, r io.Reader) error {
	in := json.NewDecoder(r)
	in.UseNumber()
	if open, err := in.Token(); err != nil || open != json.Delim('{') {
		return errors.Join(err, errors.New("the JSON is not an object"))
	}
	if !in.More() {
		if _, err := in.Token(); err != nil {
			return err
		}
		return write(w, map[string]any{})
	}
	held := map[string]any{}
	for in.More() {
		token, err := in.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		if name == "items" || name == "rows" {
			err = stream(w, in, name, held)
		} else {
			held[name], err = decode(in)
		}
		if err != nil {
			return err
		}
	}
	if _, err := in.Token(); err != nil || len(held) == 0 {
		return err
	}
	return write(w, held)
}

func decode(in *json.Decoder) (value any, err error) {
	err = in.Decode(&value)
	return value, err
}

// stream writes a field that is a list, after the held fields that go before
// it. It adds any other value to those.
func stream(w io.Writer, in *json.Decoder, name string, held map[string]any) error {
	first, err := in.Token()
	if err != nil {
		return err
	}
	switch {
	case first == json.Delim('{'):
		held[name], err = restOfObject(in)
		return err
	case first != json.Delim('['):
		held[name] = first
		return nil
	case !in.More():
		held[name] = []any{}
	default:
		for _, earlier := range slices.Sorted(maps.Keys(held)) {
			if earlier < name {
				err = errors.Join(err, write(w, map[string]any{earlier: held[earlier]}))
				delete(held, earlier)
			}
		}
		_, writeErr := io.WriteString(w, name+":\n")
		for err = errors.Join(err, writeErr); err == nil && in.More(); {
			var item any
			if item, err = decode(in); err == nil {
				err = write(w, []any{item})
			}
		}
	}
	if err == nil {
		_, err = in.Token()
	}
	return err
}

func restOfObject(in *json.Decoder) (map[string]any, error) {
	fields := map[string]any{}
	for in.More() {
		token, err := in.Token()
		if err != nil {
			return nil, err
		}
		name, _ := token.(string)
		if fields[name], err = decode(in); err != nil {
			return nil, err
		}
	}
	_, err := in.Token()
	return fields, err
}

func write(w io.Writer, value any) error {
	out := yaml.NewEncoder(w)
	out.SetIndent(2)
	out.CompactSeqIndent()
	return errors.Join(out.Encode(node(value)), out.Close())
}

func node(value any) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	switch value := value.(type) {
	case map[string]any:
		n = &yaml.Node{Kind: yaml.MappingNode}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			n.Content = append(n.Content, node(name), node(value[name]))
		}
	case []any:
		n = &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value {
			n.Content = append(n.Content, node(item))
		}
	case string:
		n.Tag, n.Value = "!!str", value
		if needsQuotes(value) {
			n.Style = yaml.DoubleQuotedStyle
		}
	case json.Number:
		n.Value = value.String()
	case bool:
		n.Value = strconv.FormatBool(value)
	}
	return n
}

// specialInOldYAML is what the library leaves bare and YAML 1.1, which kubectl
// reads, takes for a boolean, a merge or a number in base 60.
var specialInOldYAML = regexp.MustCompile(`^((?i:y|yes|n|no|on|off)|<<|=|[-+]?[0-9][0-9_]*:[0-9:._]*)$`)

// needsQuotes also finds the text that only escapes can keep as it is.
func needsQuotes(text string) bool {
	if strings.Contains(text, "\n") && strings.TrimLeft(text, " \t\n") != text {
		return true
	}
	return specialInOldYAML.MatchString(text) ||
		strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && !strconv.IsPrint(r) })
}
