// Package crd declares a program's kinds from CRD files, for the conversions that
// need Go, and gives their webhook to an operator that keeps its CRDs ([NewWebhook]).
// Where rules are enough, "strata serve --api" and "strata webhook" need no program at all.
//
//	//go:embed crds
//	var files embed.FS
//
//	func main() {
//		apiserver.Main(apiserver.API{Name: "mirrors", Resources: crd.Resources(files, step)})
//	}
package crd

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/pkg/registry"
)

// Resources returns a resource for each CRD among the files, which are read as
// --api reads a folder, Conversions included. The steps stand beside those of the
// Conversions. Mistakes are reported when the server or a command starts.
func Resources(files fs.FS, steps ...Step) []registry.Resource {
	if files == nil {
		return refused(errors.New("crd.Resources has no files"))
	}
	set, err := crdfiles.ReadFS(files)
	errs := []error{err}
	var resources []registry.Resource
	var names []string
	for _, d := range set.Definitions {
		var own []convert.FuncStep
		for _, step := range steps {
			if step.resource == d.CRD.Name && step.bind != nil {
				own = append(own, step.bind(d.CRD.Spec.Group, d.CRD.Spec.Names.Kind))
			}
		}
		k, err := d.Kind(own...)
		resources, errs, names = append(resources, k), append(errs, err), append(names, d.CRD.Name)
	}
	for _, step := range steps {
		if step.bind == nil {
			errs = append(errs, fmt.Errorf("a step for %q lacks a function: give crd.Funcs both", step.resource))
		} else if err == nil && !slices.Contains(names, step.resource) {
			errs = append(errs, fmt.Errorf("a step is for %q, and the files have no such CRD; did you mean %s?", step.resource, convert.Nearest(step.resource, names)))
		}
	}
	if err := crdfiles.Join(errs...); err != nil {
		return refused(err)
	}
	return resources
}

// refused keeps mistakes for the start, where they are reported with the rest of the API's.
func refused(err error) []registry.Resource {
	mistakes, _ := errors.AsType[crdfiles.Mistakes](crdfiles.Join(err))
	return []registry.Resource{kind.DeclareFunc(func(kind.GoTypes) (_ *kind.Kind, lines []string) {
		for _, mistake := range mistakes {
			lines = append(lines, mistake.String())
		}
		return nil, lines
	})}
}
