package crdfiles

import (
	"errors"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/structural"
)

// storedDefinition implements kind.Definition. Its name is the digest of the files,
// followed by the versions that each step in Go joins: DIGEST+v1:v2+v2:v3.
type storedDefinition struct {
	*structural.Model
	name  string
	pack  func() []byte
	steps []convert.FuncStep
}

func newStoredDefinition(d *Definition, steps []convert.FuncStep, model *structural.Model) *storedDefinition {
	name := d.Digest()
	for _, step := range steps {
		name += "+" + step.From + ":" + step.To
	}
	return &storedDefinition{Model: model, name: name, pack: sync.OnceValue(d.Pack), steps: steps}
}

func (s *storedDefinition) Name() string { return s.name }

func (s *storedDefinition) Pack() []byte { return s.pack() }

func (s *storedDefinition) Earlier(name string, packed []byte) (*kind.Kind, error) {
	d, err := Unpack(name, packed)
	if err != nil {
		return nil, err
	}
	var steps []convert.FuncStep
	for _, versions := range strings.Split(name, "+")[1:] {
		from, to, _ := strings.Cut(versions, ":")
		steps = append(steps, s.stepBetween(from, to))
	}
	return d.Kind(steps...)
}

// stepBetween stands in for a step in Go that an earlier program had: it is this
// program's step between those versions, or else its way from the one to the other.
func (s *storedDefinition) stepBetween(from, to string) convert.FuncStep {
	if i := slices.IndexFunc(s.steps, func(step convert.FuncStep) bool { return step.From == from && step.To == to }); i >= 0 {
		return s.steps[i]
	}
	return convert.FuncStep{From: from, To: to, Forward: s.convertBetween(from, to), Backward: s.convertBetween(to, from)}
}

func (s *storedDefinition) convertBetween(from, to string) func(convert.Content, *metav1.ObjectMeta) (convert.Content, error) {
	return func(content convert.Content, meta *metav1.ObjectMeta) (convert.Content, error) {
		if !s.Converter().Has(from) || !s.Converter().Has(to) {
			return nil, errors.New("its step in Go has left the program")
		}
		whole, err := s.Converter().Open(from, content, meta, convert.Carriers{})
		if err != nil {
			return nil, err
		}
		return whole.At(to), nil
	}
}
