package arbitrary

import (
	"context"
	"math/rand/v2"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/structural"
)

// CRDSource draws the objects of one kind that a CRD defines.
type CRDSource struct {
	kind       *kind.Kind
	generators map[string]*draw.Generator
}

// NewCRDSource compiles the schema of each version.
func NewCRDSource(k *kind.Kind) *CRDSource {
	s := &CRDSource{kind: k, generators: map[string]*draw.Generator{}}
	for _, version := range k.VersionNames() {
		s.generators[version] = draw.New(structural.Of(k).Structural(version))
	}
	return s
}

// Draw makes an object at the given version, which edit may then change.
func (s *CRDSource) Draw(r *rand.Rand, version string, edit func(kind.Object)) (drawn Draw, err error) {
	k := s.kind
	// Validation names what the generator could not meet, unless edit corrects it.
	content, _ := s.generators[version].Object(r)
	obj := &unstructured.Unstructured{Object: content}
	obj.SetGroupVersionKind(k.GroupVersion(version).WithKind(k.Name))
	edit(obj)
	text, err := obj.MarshalJSON()
	if err != nil {
		return drawn, err
	}
	if drawn.View, _, err = k.Decode(text, version); err != nil {
		return drawn, err
	}
	k.Default(drawn.View)
	if drawn.Hub, err = k.Hub(drawn.View.DeepCopyObject().(kind.Object)); err != nil {
		return drawn, err
	}
	verdict := Judge(k, version, nil, drawn.Hub)
	drawn.Problems, drawn.Warnings = verdict.Errors, verdict.Warnings
	return drawn, nil
}

// Judge returns what a server would say of a write at a version. old is nil for a create.
func Judge(k *kind.Kind, version string, old, hub kind.Object) kind.Verdict {
	return k.Validate(context.Background(), kind.Change{Version: version, Old: k.Views(old), New: k.Views(hub), Served: func(string) bool { return true }})
}
