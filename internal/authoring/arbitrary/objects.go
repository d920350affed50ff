package arbitrary

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/typed"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/jsontree"
)

// maxRedraws bounds the work on one object.
const maxRedraws = 60

// Source draws the objects of one kind that has Go types.
type Source struct {
	Kind   *kind.Kind
	Models Models
}

// Draw is one random object.
type Draw struct {
	// View is the object with its version's defaults, and Hub its conversion.
	View, Hub kind.Object
	// Problems is what validation still had against it after the last redraw.
	Problems field.ErrorList
	// Warnings are those of its create, for a CRD's kind.
	Warnings []string
}

// Schema returns the schema of one of the kind's versions.
func (s Source) Schema(version string) spec.Schema {
	return s.Models[util.GetCanonicalTypeName(s.Kind.NewView(version))].Schema
}

// Draw makes an object at the given version. An error is the API's fault: its
// types refuse what its schema describes, or its conversion fails.
func (s Source) Draw(r *rand.Rand, version string) (Draw, error) {
	d := drawer{Rand: r, models: s.Models, density: draw.Pick(r, 0.3, 0.7, 0.9, 1)}
	root := s.Schema(version)
	content := d.object(root, 0)
	name := draw.Word(r)
	for redraws := 0; ; redraws++ {
		drawn, err := s.build(content, name, version)
		if err != nil || len(drawn.Problems) == 0 || redraws == maxRedraws {
			return drawn, err
		}
		for _, problem := range drawn.Problems {
			if problem.Field == "metadata.name" {
				name = draw.CommonForm(r)
			} else if redrawn, ok := d.redraw(root, content, problem.Field, problem).(map[string]any); ok {
				content = redrawn
			}
		}
	}
}

func (s Source) build(content map[string]any, name, version string) (drawn Draw, err error) {
	k, v := s.Kind, typed.DeclarationOf(s.Kind).Version(version)
	drawn.View = k.NewView(version)
	if err := json.Unmarshal([]byte(jsontree.Text(content)), drawn.View); err != nil {
		return drawn, fmt.Errorf("the Go type refuses an object that follows the schema: %w", err)
	}
	drawn.View.GetObjectKind().SetGroupVersionKind(k.GroupVersion(version).WithKind(k.Name))
	drawn.View.SetName(name)
	k.Default(drawn.View)
	if v.ValidateView != nil {
		if drawn.Problems = v.ValidateView(drawn.View, nil); len(drawn.Problems) > 0 {
			return drawn, nil
		}
	}
	// The converter gets a copy, so that the view stays as drawn even if the converter changes its input.
	if drawn.Hub, err = k.Hub(drawn.View.DeepCopyObject().(kind.Object)); err != nil {
		return drawn, fmt.Errorf("the conversion to the hub fails: %w", err)
	}
	drawn.Problems = s.Validate(drawn.Hub)
	if v.Paths != nil {
		renames := v.Paths(drawn.Hub)
		for _, problem := range drawn.Problems {
			problem.Field = objectpath.Rename(problem.Field, renames)
		}
	}
	if len(drawn.Problems) == 0 {
		drawn.Problems = Judge(k, version, nil, drawn.Hub).Errors
	}
	return drawn, nil
}

// Validate returns all that the server would have against a hub object's name, spec and status.
func (s Source) Validate(hub kind.Object) (problems field.ErrorList) {
	for _, problem := range s.Kind.ValidateName(hub.GetName(), false) {
		problems = append(problems, field.Invalid(field.NewPath("metadata", "name"), hub.GetName(), problem))
	}
	declared := typed.DeclarationOf(s.Kind)
	for _, validate := range []func(kind.Object) field.ErrorList{declared.Validate, declared.ValidateStatus} {
		if validate != nil {
			problems = append(problems, validate(hub)...)
		}
	}
	return problems
}
