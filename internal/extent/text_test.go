package extent

import (
	"fmt"
	"strings"
	"testing"
)

func TestYAMLTextIsReadAsABodyIs(t *testing.T) {
	for _, text := range []string{"a: yes\n8080: [1.5, 0x10, ~]\nday: 2020-01-01", "---\n---\nb: &b {c: 1}\nd: {<<: *b, e: 2}", "# nothing"} {
		_, want, _ := ReadYAML([]byte(text))
		if got, err := TextToJSON([]byte(text), true); err != nil || string(got) != string(want) {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestTextPastALimitIsRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for text, want := range map[string]string{
		bomb:                            "with its YAML aliases expanded, the text is larger",
		strings.Repeat(" ", MaxBytes+1): "the text is larger",
		"a: 1\n---\nb: 2":               "the text holds several YAML documents",
		"a: {1: x, '1': y}":             "two keys",
		"[" + strings.Repeat("{},", 20_000) + "{}]":         "the text has more than the limit of 20000 objects",
		strings.Repeat("[", 101) + strings.Repeat("]", 101): "the text is nested more deeply",
	} {
		if _, err := TextToJSON([]byte(text), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v; want %s", text, err, want)
		}
	}
}
