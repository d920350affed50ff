package structural

import (
	"errors"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
)

// These methods are for a kind whose objects kube-apiserver holds, in a real CRD.

// Under returns the kind as it must be beside a CRD that may be newer or older than its files.
// kube-apiserver prunes by that CRD's schemas, so they take the place of the files', and a rule
// for a field that they lack is left out. The versions stay those of the files.
func (m *Model) Under(live *apiextensionsv1.CustomResourceDefinition) (*kind.Kind, error) {
	crd := *m.kind.CRD
	crd.Spec.Versions = slices.Clone(crd.Spec.Versions)
	for i := range crd.Spec.Versions {
		own := &crd.Spec.Versions[i]
		if n := slices.IndexFunc(live.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == own.Name }); n >= 0 {
			*own = live.Spec.Versions[n]
		} else {
			own.Served, own.Storage = false, false
		}
	}
	if equality.Semantic.DeepEqual(crd.Spec.Versions, m.kind.CRD.Spec.Versions) {
		return m.kind, nil
	}
	if !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage }) {
		// A kind must have one, although nothing can be stored until the files have the CRD's.
		crd.Spec.Versions[0].Storage = true
	}
	k, mistakes := NewKind(&crd, nil)
	if k != nil {
		k, mistakes = NewKind(&crd, Of(k).converter.Applicable(m.conversion), m.steps...)
	}
	var errs []error
	for _, mistake := range mistakes {
		errs = append(errs, mistake)
	}
	return k, errors.Join(errs...)
}

// ReplaceNulls takes from content the nulls that its schema does not allow. Pruning an apply leaves one
// in the place of an object or a list that it has emptied. That stays, as it may hold hidden fields.
func (m *Model) ReplaceNulls(version string, content convert.Content) {
	refill(content, m.versions[version].schema)
	defaulting.PruneNonNullableNullsWithoutDefaults(content, m.versions[version].schema)
}

func refill(value any, s *structuralschema.Structural) any {
	switch value := value.(type) {
	case nil:
		if !s.Nullable && s.Type == "object" {
			return map[string]any{}
		} else if !s.Nullable && s.Type == "array" {
			return []any{}
		}
	case map[string]any:
		for name, field := range value {
			if property, known := s.Properties[name]; known {
				value[name] = refill(field, &property)
			} else if others := s.AdditionalProperties; others != nil && others.Structural != nil {
				value[name] = refill(field, others.Structural)
			}
		}
	case []any:
		for _, item := range value {
			if s.Items != nil {
				refill(item, s.Items)
			}
		}
	}
	return value
}

// PruneAndDefault does to content, in place, what kube-apiserver does to a request or a stored value.
// It returns the paths of the fields that the schema lacks.
func (m *Model) PruneAndDefault(version string, content convert.Content) (pruned []string) {
	if m.versions[version].outline().isSettled(content) {
		return nil
	}
	s := m.versions[version].schema
	pruned = pruning.PruneWithOptions(content, s, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.Default(content, s)
	return pruned
}

// ViewOf returns the view that has the given content, which is pruned and defaulted.
func (m *Model) ViewOf(version string, meta metav1.ObjectMeta, content convert.Content) kind.Object {
	v := m.versions[version]
	view := &View{ObjectMeta: meta, Body: Body{version: v, content: content}}
	view.SetGroupVersionKind(v.gvk)
	return view
}

// ContentOf returns all of a view but its type and metadata. It must not be changed.
func (m *Model) ContentOf(view kind.Object) (convert.Content, error) {
	return view.(*View).Body.content, nil
}

// Fit is Hub for a view whose carriers may be older than its content, or than the files.
func (m *Model) Fit(view kind.Object) (kind.Object, error) { return m.fromView(view, m.converter.Fit) }
