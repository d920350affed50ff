package yamltext

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// expectSame reads text as kubectl and the handlers read YAML.
func expectSame(t *testing.T, document, text []byte) {
	t.Helper()
	var want, got any
	if err := json.Unmarshal(document, &want); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q became %q, which reads as %q (%v)", document, text, got, err)
	}
}

func convert(t *testing.T, document []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := FromJSON(&out, bytes.NewReader(document)); err != nil {
		t.Fatalf("%s: %v", document, err)
	}
	return out.Bytes()
}

func TestAnyTextReadsBackTheSame(t *testing.T) {
	pieces := []string{
		"\x00", "\x1b", "\x7f", "\u0085", "\u009f", "\u00a0", "\u2028", "\ufeff", "\ufffe", "\uffff", "\ufffd", "😀", "é",
		"\n", "\n", "\r", "\t", " ", " ", "a", "#", ":", "-", "?", "|", ">", "'", `"`, `\`, "/", "{", "[", "&", "*", "!", "%", "---", "...",
		"<<", "=", "~", "null", "yes", "No", "y", "true", "0", "1", "59", "0x", "0o", "0b", "_", ".", "e", "+", ".inf", "2001-01-01",
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		text := ""
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		item := map[string]any{text: text, "list": []any{text, []any{text}}}
		document, err := json.Marshal(map[string]any{"a": text, "items": []any{text, item, text}, "z": text})
		if err != nil {
			t.Fatal(err)
		}
		expectSame(t, document, convert(t, document))
		expectSame(t, document, RespellJSON(document))
	}
}

func TestLayoutIsThatOfKubernetes(t *testing.T) {
	for _, document := range []string{
		`{}`, `{"items": []}`, `{"items": null, "rows": {"a": [1]}}`, `{"rows": [{"cells": [1, "a"]}]}`,
		`{"kind": "List", "apiVersion": "v1", "metadata": {}, "items": [{"b": [{"c": 1.5, "d": "x\ny\n"}], "a": 9223372036854775807}, {"a": [true, null, "1", ""]}]}`,
	} {
		want, err := yaml.JSONToYAML([]byte(document))
		if got := convert(t, []byte(document)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s%v", got, want, err)
		}
	}
}

func TestAListIsWrittenAsItIsRead(t *testing.T) {
	var out bytes.Buffer
	err := FromJSON(&out, strings.NewReader(`{"items": [{"a": 1}, {"a": 2}, {"a"`))
	if err == nil || out.String() != "items:\n- a: 1\n- a: 2\n" {
		t.Errorf("a list that is cut short gave %q and %v", out.String(), err)
	}
	if FromJSON(&out, strings.NewReader(`{"items": [{"a": 1}`)) == nil {
		t.Error("a list that is cut between its items passed for whole")
	}
}

func TestEscapesThatOnlyJSONHas(t *testing.T) {
	for _, text := range []string{`\/`, `\\/`, `\ud83d\ude00`, `\\ud83d`, `\ud83d`, `\ude00\ud83d\ude00`, `\ud83d\n`, `\u0041`} {
		document := []byte(`{"a": "` + text + `"}`)
		expectSame(t, document, RespellJSON(document))
	}
}
