package storage

import (
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/strata/strata/internal/support/printable"
)

// maxPrinted keeps a lost encryption key from burying a report under its objects.
const maxPrinted = 100

// Finding names a key and what is wrong with its value.
type Finding struct {
	Key    string `json:"key"`
	Reason string `json:"reason"`
}

// NewFinding takes a reason that is safe to print.
func NewFinding(key, reason string) Finding { return Finding{Key: ReportedKey(key), Reason: reason} }

// ReportedKey returns a key as reports hold it: itself, unless JSON cannot hold its bytes.
func ReportedKey(key string) string {
	if utf8.ValidString(key) {
		return key
	}
	return printable.String(key)
}

func (f Finding) String() string { return printable.Word(f.Key) + ": " + f.Reason }

// PrintList writes an indented list, cut short if it is long.
func PrintList[T fmt.Stringer](w io.Writer, items []T) {
	for _, item := range items[:min(len(items), maxPrinted)] {
		_, _ = fmt.Fprintf(w, "  %s\n", item)
	}
	if more := len(items) - maxPrinted; more > 0 {
		_, _ = fmt.Fprintf(w, "  and %d more, which -o json lists\n", more)
	}
}
