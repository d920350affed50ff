// Package schemacheck validates objects against one version's schema, CEL
// included, with the strategies that kube-apiserver uses for a CRD.
package schemacheck

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/strata/strata/internal/kind"
)

// Schema is one version of a kind.
type Schema struct {
	Kind       schema.GroupVersionKind
	Props      *apiextensions.JSONSchemaProps
	Structural *structuralschema.Structural
	// Partial is set if Props leaves out fields that need no check. Structural has them all.
	Partial bool
	// Scale adds the checks of the fields that /scale shows.
	Scale *apiextensions.CustomResourceSubresourceScale
}

// Validator validates one version. It is safe for concurrent use.
type Validator struct {
	schema         Schema
	create         rest.RESTCreateStrategy
	update, status rest.RESTUpdateStrategy
	rules          func() *cel.Validator
}

// New compiles a schema, which can take a second for a large one.
func New(s Schema) (*Validator, error) {
	whole, openAPI, err := validation.NewSchemaValidator(s.Props)
	if err != nil {
		return nil, err
	}
	var status validation.SchemaValidator
	if props, ok := s.Props.Properties["status"]; ok {
		if status, _, err = validation.NewSchemaValidator(&props); err != nil {
			return nil, err
		}
	}
	strategy := customresource.NewStrategy(nil, false, s.Kind, changesValidator{whole, openAPI, s.Partial}, status, s.Structural, nil, s.Scale, nil)
	return &Validator{
		schema: Schema{Kind: s.Kind, Structural: s.Structural}, create: strategy, update: strategy, status: customresource.NewStatusStrategy(strategy),
		rules: sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s.Structural, true, celconfig.PerCallLimit) }),
	}, nil
}

// Object is what a schema may speak of: an object's content and its name.
type Object = *unstructured.Unstructured

// Object joins content and the name in meta. The rest of the metadata is the caller's to validate.
func (v *Validator) Object(content map[string]any, meta kind.Object) Object {
	metadata := map[string]any{"resourceVersion": "1"}
	if name := meta.GetName(); name != "" {
		metadata["name"] = name
	}
	if prefix := meta.GetGenerateName(); prefix != "" {
		metadata["generateName"] = prefix
	}
	obj := make(map[string]any, len(content)+3)
	maps.Copy(obj, content)
	obj["apiVersion"], obj["kind"], obj["metadata"] = v.schema.Kind.GroupVersion().String(), v.schema.Kind.Kind, metadata
	return &unstructured.Unstructured{Object: obj}
}

// Validate judges a write as kube-apiserver would, with ratcheting. old is nil on create.
func (v *Validator) Validate(ctx context.Context, obj, old Object, subresource string) field.ErrorList {
	switch {
	case old == nil:
		return v.create.Validate(ctx, obj)
	case subresource == kind.StatusSubresource:
		return v.status.ValidateUpdate(ctx, obj, old)
	default:
		return v.update.ValidateUpdate(ctx, obj, old)
	}
}

// beyond returns errs without the faults that excused has as well, if it is not
// nil. Ratcheting alone would not excuse a missing field in an edited parent, nor
// anything in an edited list that has no keys.
func (v *Validator) beyond(ctx context.Context, errs field.ErrorList, obj, old, excused Object) field.ErrorList {
	if excused == nil {
		return errs
	}
	known := map[string]int{}
	faults := v.Validate(ctx, excused, nil, "")
	if slices.ContainsFunc(faults, rulesSkipped) {
		faults = append(slices.DeleteFunc(faults, rulesSkipped), v.runRules(ctx, excused, nil)...)
	}
	for _, fault := range faults {
		known[identify(fault)]++
	}
	isKnown := func(err *field.Error) bool {
		id := identify(err)
		known[id]--
		return known[id] >= 0
	}
	if errs = slices.DeleteFunc(errs, isKnown); len(errs) == 1 && rulesSkipped(errs[0]) {
		// An excused fault must not be a way around the rules.
		errs = slices.DeleteFunc(v.runRules(ctx, obj, old), isKnown)
	}
	return errs
}

// Warnings returns those that a CRD gives, which are about finalizers. old is nil on create.
func (v *Validator) Warnings(ctx context.Context, obj, old runtime.Object) []string {
	if old == nil {
		return v.create.WarningsOnCreate(ctx, obj)
	}
	return v.update.WarningsOnUpdate(ctx, obj, old)
}

func (v *Validator) runRules(ctx context.Context, obj, old Object) field.ErrorList {
	var before any
	if old != nil {
		before = old.Object
	}
	errs, _ := v.rules().Validate(ctx, nil, v.schema.Structural, obj.Object, before, celconfig.RuntimeCELCostBudget)
	return errs
}

// rulesSkipped recognises the error that stands in for CEL's after a graver one.
func rulesSkipped(err *field.Error) bool {
	return strings.HasPrefix(err.Detail, "some validation rules were not checked")
}

var position = regexp.MustCompile(`\[[0-9]+\]`)

// identify names a fault in a way that lasts when its list item moves.
func identify(err *field.Error) string {
	detail := err.Detail
	if _, afterPath, ok := strings.Cut(detail, " in body "); ok {
		detail = afterPath
	}
	return fmt.Sprint(position.ReplaceAllString(err.Field, "[]"), "\x00", err.Type, "\x00", err.BadValue, "\x00", detail)
}
