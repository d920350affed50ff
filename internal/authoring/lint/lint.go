// Package lint checks CRDs and their Conversions with no server, drafts rules
// from the schemas, and finds what new files would break of released ones.
package lint

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/util/workqueue"

	"github.com/strata/strata/internal/authoring/draw"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

// Run takes the results of crdfiles.Read, and the released definitions, if any.
// Its error is not a finding, but a reason why the report would not be whole.
func Run(ctx context.Context, definitions []crdfiles.Definition, mistakes error, released []crdfiles.Definition) (*Report, error) {
	report := &Report{Findings: []Finding{}}
	report.addMistakes(mistakes)
	reports, errs := make([]Report, len(definitions)), make([]error, len(definitions))
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(definitions), func(i int) {
		errs[i] = check(&reports[i], definitions[i], released)
	})
	for _, part := range reports {
		report.Findings = append(report.Findings, part.Findings...)
	}
	for _, old := range released {
		name := old.CRD.Name
		// A file that could not be read may hold it.
		unread := slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Resource == name || f.Resource == "" })
		if !unread && find(definitions, name) == nil {
			report.add(Error, name, "", "", "the CRD is gone, and with it every way to its stored objects")
		}
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	return report, errors.Join(errs...)
}

func find(definitions []crdfiles.Definition, name string) *crdfiles.Definition {
	if i := slices.IndexFunc(definitions, func(d crdfiles.Definition) bool { return d.CRD.Name == name }); i >= 0 {
		return &definitions[i]
	}
	return nil
}

func check(report *Report, d crdfiles.Definition, released []crdfiles.Definition) error {
	k, err := d.Kind()
	if report.addMistakes(err); err != nil {
		return nil
	}
	r, err := newResource(d)
	if err != nil {
		return err
	}
	r.kind = k
	if old := find(released, d.CRD.Name); old != nil {
		was, err := newResource(*old)
		if err != nil {
			return fmt.Errorf("--against: %w", err)
		}
		comparison{old: was, new: r, report: report}.run()
	}
	r.warnOfSteps(report)
	r.warnOfSubresources(report)
	r.tryObjects(report)
	return nil
}

func (r *Report) addMistakes(err error) {
	mistakes, _ := errors.AsType[crdfiles.Mistakes](crdfiles.Join(err))
	for _, m := range mistakes {
		r.add(Error, m.CRD, m.Version, m.Field, crdfiles.Mistake{File: m.File, Line: m.Line, Message: m.Message}.String())
	}
}

// resource is a definition whose rules compile.
type resource struct {
	crdfiles.Definition
	// versions has the oldest first.
	versions []*version
	// steps includes those that the Conversion leaves implicit.
	steps []convert.Step
	// kind is nil where no object is converted.
	kind *kind.Kind
}

type version struct {
	*apiextensionsv1.CustomResourceDefinitionVersion
	root *field
}

func newResource(d crdfiles.Definition) (*resource, error) {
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

// version is nil if the CRD lacks it.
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
