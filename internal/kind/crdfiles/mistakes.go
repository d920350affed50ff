package crdfiles

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/support/printable"
)

// Mistake is one thing that is wrong with the files. All but Message may be empty.
type Mistake struct {
	File string
	// Line is known only in a Conversion.
	Line int
	// CRD is PLURAL.GROUP.
	CRD     string
	Version string
	// Field is a path in the CRD or in the Conversion, or one that a rule names.
	Field   string
	Message string
}

// String is safe to print.
func (m Mistake) String() string {
	place := m.File
	if m.Line > 0 {
		place += fmt.Sprint(":", m.Line)
	}
	return printable.Join(place, m.CRD, m.Version, m.Field, m.Message)
}

// ConversionMistakes gives those of a CRD's Conversion the form of the others.
func ConversionMistakes(crd string, found []convert.Mistake) Mistakes {
	var mistakes Mistakes
	for _, m := range found {
		mistakes = append(mistakes, Mistake{File: m.File, Line: m.Line, CRD: crd, Version: m.Version, Field: m.Path, Message: m.Message})
	}
	return mistakes
}

// Mistakes is the error of this package.
type Mistakes []Mistake

func (m Mistakes) Error() string {
	if len(m) == 1 {
		return m[0].String()
	}
	var text strings.Builder
	_, _ = fmt.Fprintf(&text, "the definitions have %d mistakes:", len(m))
	for _, mistake := range m {
		text.WriteString("\n  - " + mistake.String())
	}
	return text.String()
}

func (m Mistakes) orNil() error {
	if len(m) == 0 {
		return nil
	}
	slices.SortStableFunc(m, func(a, b Mistake) int { return cmp.Compare(a.File, b.File) })
	return slices.Compact(m)
}

// Join makes one error of several that this package returned.
func Join(errs ...error) error {
	var all Mistakes
	for _, err := range errs {
		if mistakes, ok := errors.AsType[Mistakes](err); ok {
			all = append(all, mistakes...)
		} else if err != nil {
			all = append(all, Mistake{Message: err.Error()})
		}
	}
	return all.orNil()
}
