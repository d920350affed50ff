package yamltext

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// RespellJSON returns valid JSON in a spelling that means the same to a YAML
// parser. Most JSON needs no change, and is returned as it is.
func RespellJSON(document []byte) []byte {
	var out []byte
	copied := 0
	for i := 0; i < len(document); {
		if c := document[i]; c != '\\' && c < 0x7f {
			i++
			continue
		}
		spelling, length := respell(document[i:])
		if spelling != "" {
			out = append(append(out, document[copied:i]...), spelling...)
			copied = i + length
		}
		i += length
	}
	if out == nil {
		return document
	}
	return append(out, document[copied:]...)
}

// respell returns the length of the character or escape at the start of text,
// and another spelling if it needs one.
func respell(text []byte) (spelling string, length int) {
	if text[0] != '\\' {
		r, length := utf8.DecodeRune(text)
		// YAML forbids these, or takes them for line breaks.
		if r <= 0x9f || r == 0x2028 || r == 0x2029 || r == 0xfeff || r == 0xfffe || r == 0xffff {
			return fmt.Sprintf(`\u%04x`, r), length
		}
		return "", length
	}
	if text[1] == '/' {
		return "/", 2
	}
	const escapeLength = len(`\u0000`)
	first := escaped(text)
	if !utf16.IsSurrogate(first) {
		return "", 2
	}
	if r := utf16.DecodeRune(first, escaped(text[escapeLength:])); r != utf8.RuneError {
		return string(r), 2 * escapeLength
	}
	// Half of a pair reads as it does in JSON.
	return string(utf8.RuneError), escapeLength
}

// escaped returns the code of the \u escape at the start of text, or 0.
func escaped(text []byte) rune {
	digits, ok := bytes.CutPrefix(text, []byte(`\u`))
	if !ok {
		return 0
	}
	code, _ := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(code)
}
