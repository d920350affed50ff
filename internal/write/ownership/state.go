package ownership

import (
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

// state is one state of an object, with what has been worked out about it so far.
type state struct {
	*kind.Views
	kind    *kind.Kind
	trees   map[string]*tree
	schemas map[string]*spec.Schema
}

func (t *Tracker) state(views *kind.Views) *state { return &state{Views: views, kind: t.kind} }

// of returns the state of another hub object of the same kind.
func (s *state) of(hub kind.Object) *state { return &state{Views: s.kind.Views(hub), kind: s.kind} }

// replaced returns the state after a write of view, with hidden fields from s.
func (s *state) replaced(view kind.Object, version string) (*state, error) {
	hub, err := s.kind.Replace(view, version, s.Views)
	return s.of(hub), err
}

func (s *state) tree(version string) (*tree, error) {
	if t := s.trees[version]; t != nil {
		return t, nil
	}
	view, err := s.Typed(version)
	if err != nil {
		return nil, err
	}
	if s.trees == nil {
		s.trees = map[string]*tree{}
	}
	s.trees[version] = newTree(view)
	return s.trees[version], nil
}

// hidesSomething reports whether the view at a version has a carrier.
func (s *state) hidesSomething(version string) (bool, error) {
	view, err := s.At(version)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(carrier.Keys(s.kind.Group), func(key string) bool { return view.GetAnnotations()[key] != "" }), nil
}

var noSchema = &spec.Schema{}

// schemaAt returns noSchema if the version has no such field.
func (s *state) schemaAt(version string, path fieldpath.Path) *spec.Schema {
	var text strings.Builder
	for _, step := range path {
		if step.FieldName == nil || strings.ContainsAny(*step.FieldName, ".[]") {
			text.WriteString("[0]")
		} else {
			text.WriteString("." + *step.FieldName)
		}
	}
	key := version + text.String()
	if s.schemas[key] == nil {
		if s.schemas == nil {
			s.schemas = map[string]*spec.Schema{}
		}
		if s.schemas[key] = s.kind.Schema(version, strings.TrimPrefix(text.String(), ".")); s.schemas[key] == nil {
			s.schemas[key] = noSchema
		}
	}
	return s.schemas[key]
}
