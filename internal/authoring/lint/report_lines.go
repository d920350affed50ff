package lint

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/objectpath"
)

// changedKeys has the place in a CRD of the findings that concern no version.
var changedKeys = map[Check]string{scopeChanged: "spec.scope", kindChanged: "spec.names.kind", nameRemoved: "spec.names"}

// locate gives each finding that has no file yet its line in the CRD's file. A removed field gets the line of its nearest parent.
func (r *Report) locate(set *crdfiles.Set, d crdfiles.Definition) {
	lines := set.Lines(d.File, d.CRD.Name)
	for _, findings := range [][]Finding{r.Findings, r.Advice} {
		for i := range findings {
			switch f := &findings[i]; {
			case f.File != "":
			case f.Version == "":
				f.File, f.Line = d.File, lines.OfKey(cmp.Or(changedKeys[f.Check], "metadata.name"))
			default:
				// An empty path stands for the version itself.
				path, _ := objectpath.Parse(f.Path)
				f.File, f.Line = d.File, lines.OfField(f.Version, path)
			}
		}
	}
}

// addMistakes adds a finding for each mistake in an error of package crdfiles.
func (r *Report) addMistakes(check Check, set *crdfiles.Set, err error) {
	mistakes, _ := errors.AsType[crdfiles.Mistakes](crdfiles.Join(err))
	var lines *crdfiles.Lines
	for i, m := range mistakes {
		if i == 0 || m.File != mistakes[i-1].File || m.CRD != mistakes[i-1].CRD {
			lines = set.Lines(m.File, m.CRD)
		}
		if m.Line == 0 {
			m.Line = cmp.Or(lines.OfKey(m.Field), lineIn(m.Message))
		}
		if check == againstUnreadable {
			m.Message = "--against: " + m.Message
		}
		r.put(Finding{Check: check, Resource: m.CRD, Version: m.Version, Path: m.Field, File: m.File, Line: m.Line, Message: m.Message})
	}
}

var lineInMessage = regexp.MustCompile(`\bline (\d+)`)

// lineIn returns the line that a YAML parser's error names, or 0.
func lineIn(message string) (line int) {
	if match := lineInMessage.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
	}
	return line
}
