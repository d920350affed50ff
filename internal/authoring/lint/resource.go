package lint

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/objectpath"
)

// resource is a definition whose rules compile.
type resource struct {
	crdfiles.Definition
	// versions are sorted with the oldest first.
	versions []*version
	// steps includes those that the Conversion leaves implicit.
	steps []convert.Step
	// kind is nil for a released or drafted resource, with which no object is converted.
	kind *kind.Kind
}

type version struct {
	*apiextensionsv1.CustomResourceDefinitionVersion
	root *field
}

func newResource(d crdfiles.Definition) (*resource, error) {
	d, err := d.Whole()
	if err != nil {
		return nil, err
	}
	r := &resource{Definition: d}
	for i := range d.CRD.Spec.Versions {
		v := &d.CRD.Spec.Versions[i]
		structural, err := draw.Structural(v)
		if err != nil {
			return nil, err
		}
		r.versions = append(r.versions, &version{v, newTree(structural)})
	}
	slices.SortFunc(r.versions, func(a, b *version) int { return kubeversion.CompareKubeAwareVersionStrings(a.Name, b.Name) })
	converter, mistakes := r.compile(d.Conversion)
	if len(mistakes) > 0 {
		return nil, crdfiles.ConversionMistakes(d.CRD.Name, mistakes)
	}
	r.steps = converter.Steps()
	return r, nil
}

func (r *resource) compile(conversion *convert.Conversion) (*convert.Converter, []convert.Mistake) {
	var versions []convert.Version
	for _, v := range r.versions {
		versions = append(versions, convert.Version{Name: v.Name, Schema: v.root.Structural})
	}
	return convert.Compile(schema.GroupKind{Group: r.CRD.Spec.Group, Kind: r.CRD.Spec.Names.Kind}, versions, conversion)
}

// version returns nil if the CRD has no such version.
func (r *resource) version(name string) *version {
	if i := slices.IndexFunc(r.versions, func(v *version) bool { return v.Name == name }); i >= 0 {
		return r.versions[i]
	}
	return nil
}

func (v *version) hasStatus() bool { return v.Subresources != nil && v.Subresources.Status != nil }

func (v *version) scale() *apiextensionsv1.CustomResourceSubresourceScale {
	if v.Subresources == nil {
		return nil
	}
	return v.Subresources.Scale
}

// hasPlaceFor reports whether a version has a place for a path, which may be nil.
func (v *version) hasPlaceFor(path objectpath.Path) bool {
	f, open := v.root.find(anyItem(path))
	return path != nil && (f != nil || open)
}

// findThroughMaps is like field.find, but the path may name a key of a map.
func (v *version) findThroughMaps(path objectpath.Path) (f *field, open bool) {
	f = v.root
	for i, segment := range path {
		if f.isMap() && segment.Items == objectpath.NoItems {
			f = f.element()
		} else if f, open = f.find(path[i : i+1]); f == nil {
			break
		}
	}
	return f, open
}

func hasField(v *version, f *field) bool {
	found, _ := v.root.find(f.path)
	return found != nil
}
