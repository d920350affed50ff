// Package schemacheck validates objects against one version's schema, CEL included, with
// the validators that kube-apiserver uses for a CRD. Where a kind has several versions, one
// may leave what another calls a fault, so an update is refused only for the faults that it adds.
package schemacheck

import (
	"context"
	"maps"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/kind"
)

// Schema is one version of a kind.
type Schema struct {
	Kind schema.GroupVersionKind
	// Props may leave out fields that need no check. Structural has them all.
	Props      *apiextensions.JSONSchemaProps
	Structural *structuralschema.Structural
	// Scale adds the checks of the fields that /scale shows.
	Scale *apiextensions.CustomResourceSubresourceScale
}

// Validator validates one version. It is safe for concurrent use.
type Validator struct {
	kind schema.GroupVersionKind
	// strategies and root wait for their first use, as compiling a large schema can take a second.
	strategies func() strategies
	root       func() *node
	// schemaless has only what does not come from the schema: the checks for /scale, and the warnings.
	schemaless interface {
		rest.RESTCreateStrategy
		WarningsOnUpdate(ctx context.Context, obj, old runtime.Object) []string
	}
	hasScale bool
}

// strategies are those of kube-apiserver.
type strategies struct {
	create         rest.RESTCreateStrategy
	update, status rest.RESTUpdateStrategy
}

// New returns the validator of a schema.
func New(s Schema) (*Validator, error) {
	whole, openAPI, err := validation.NewSchemaValidator(s.Props)
	if err != nil {
		return nil, err
	}
	// The closures below must not keep the Props alive.
	gvk, structural, scale := s.Kind, s.Structural, s.Scale
	root := sync.OnceValue(func() *node { return newNode(structural, func() *spec.Schema { return openAPI }, true) })
	return &Validator{
		kind: gvk, hasScale: scale != nil, root: root,
		schemaless: customresource.NewStrategy(nil, false, gvk, nil, nil, nil, nil, scale, nil),
		strategies: sync.OnceValue(func() strategies {
			var status validation.SchemaValidator
			if props, ok := openAPI.Properties["status"]; ok {
				status = prechecked{validation.NewSchemaValidatorFromOpenAPI(&props), root().field("status")}
			}
			strategy := customresource.NewStrategy(nil, false, gvk, prechecked{whole, root()}, status, structural, nil, scale, nil)
			return strategies{create: strategy, update: strategy, status: customresource.NewStatusStrategy(strategy)}
		}),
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
	obj["apiVersion"], obj["kind"], obj["metadata"] = v.kind.GroupVersion().String(), v.kind.Kind, metadata
	return &unstructured.Unstructured{Object: obj}
}

// Validate judges a write as kube-apiserver would, with ratcheting. old is nil on create.
func (v *Validator) Validate(ctx context.Context, obj, old Object, subresource string) field.ErrorList {
	switch {
	case old == nil:
		return v.strategies().create.Validate(ctx, obj)
	case subresource == kind.StatusSubresource:
		return v.strategies().status.ValidateUpdate(ctx, obj, old)
	default:
		return v.strategies().update.ValidateUpdate(ctx, obj, old)
	}
}

// Warnings returns those that a CRD gives, which are about finalizers. old is nil on create.
func (v *Validator) Warnings(ctx context.Context, obj, old runtime.Object) []string {
	if old == nil {
		return v.schemaless.WarningsOnCreate(ctx, obj)
	}
	return v.schemaless.WarningsOnUpdate(ctx, obj, old)
}
