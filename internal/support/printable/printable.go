// Package printable makes text from outside safe to show on a terminal.
package printable

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// String returns s, as a Go string literal if it has anything unprintable.
func String(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return s
	}
	return strconv.Quote(s)
}

// Join returns the parts of a message that are not empty, each as String gives it, with colons between them.
func Join(parts ...string) string {
	var shown []string
	for _, part := range parts {
		if part != "" {
			shown = append(shown, String(part))
		}
	}
	return strings.Join(shown, ": ")
}

// Original undoes String, for text that does not begin with a quote of its own.
func Original(s string) string {
	if original, err := strconv.Unquote(s); err == nil && s[0] == '"' {
		return original
	}
	return s
}

// Word returns s as one word for a shell. What the shell passes on is String(s).
func Word(s string) string {
	s = String(s)
	if s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=,@") == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// FirstFew joins the first three items, and counts the rest.
func FirstFew(items []string) string {
	const shown = 3
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

// JSON escapes the control characters that JSON allows bare in a string. The
// document's meaning stays the same.
func JSON(document []byte) []byte {
	out := bytes.NewBuffer(make([]byte, 0, len(document)))
	for _, r := range string(document) {
		if r >= 0x7f && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			_, _ = fmt.Fprintf(out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.Bytes()
}
