package etcd

import (
	"unicode/utf8"

	"github.com/strata/strata/internal/support/printable"
)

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
