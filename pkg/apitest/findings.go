package apitest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxFindings = 20

var subscript = regexp.MustCompile(`\[[^\]]*\]`)

// findings keeps the first example of each failure: one broken converter fails on many objects.
type findings struct {
	seed  uint64
	seen  map[string]bool
	lines []string
}

func (f *findings) add(kind, where, path, problem string) {
	key := kind + where + subscript.ReplaceAllString(path, "[]")
	if f.seen[key] {
		return
	}
	if f.seen == nil {
		f.seen = map[string]bool{}
	}
	f.seen[key] = true
	parts := slices.DeleteFunc([]string{kind, where, path, problem}, func(part string) bool { return part == "" })
	f.lines = append(f.lines, strings.Join(parts, ": "))
}

func (f *findings) err() error {
	if len(f.lines) == 0 {
		return nil
	}
	lines := f.lines
	if more := len(lines) - maxFindings; more > 0 {
		lines = append(lines[:maxFindings:maxFindings], fmt.Sprintf("and %d more", more))
	}
	return errors.New(fmt.Sprintf("the API is not shown to be lossless (seed %d):\n  - ", f.seed) + strings.Join(lines, "\n  - "))
}
