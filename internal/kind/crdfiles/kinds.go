package crdfiles

import (
	"cmp"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/structural"
)

// Kinds makes the kind of every definition. Beside an error it returns those without a mistake.
func (s *Set) Kinds() (kinds []*kind.Kind, err error) {
	for _, d := range s.Definitions {
		k, mistakes := d.Kind()
		if err = Join(err, mistakes); k != nil {
			kinds = append(kinds, k)
		}
	}
	return kinds, err
}

// Kind makes the definition's kind, with the steps that a program gives in Go.
func (d *Definition) Kind(steps ...convert.FuncStep) (*kind.Kind, error) {
	if d.Webhook && d.Conversion == nil && len(steps) == 0 {
		return nil, Mistakes{{File: d.File, CRD: d.CRD.Name, Field: "spec.conversion.strategy",
			Message: "is Webhook, and a webhook is never called: add a Conversion of the same name, even an empty one; 'lint --draft' prints one to start from"}}
	}
	k, found := structural.NewKind(d.CRD, d.Conversion, steps...)
	if mistakes := ConversionMistakes(d.CRD.Name, found); len(mistakes) > 0 {
		for i := range mistakes {
			mistakes[i].File = cmp.Or(mistakes[i].File, d.File)
		}
		return nil, mistakes
	}
	k.Definition = newStoredDefinition(d, steps, structural.Of(k))
	// Go steps cannot be recorded, and the definition without them would convert otherwise.
	if len(steps) == 0 {
		k.Source = d
	}
	return k, nil
}
