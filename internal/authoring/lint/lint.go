// Package lint checks CRDs and their Conversions with no server, drafts rules
// from the schemas, and finds what new files would break of released ones.
package lint

import (
	"context"
	"errors"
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

// Options says what to check.
type Options struct {
	// Files and Mistakes are the results of crdfiles.Read or ReadLean.
	Files    *crdfiles.Set
	Mistakes error
	// Released is nil if there is no release to compare with.
	Released         *crdfiles.Set
	ReleasedMistakes error
	// Webhook may be nil.
	Webhook    *Webhook
	AllowFiles []string
}

// linter is one run.
type linter struct {
	Options
	released map[string]*crdfiles.Definition
	// objects is how many to draw at each version.
	objects int
	// converted has the CRDs to send to the webhook, which is not asked again once webhookCtx ends.
	converted   map[string]bool
	webhookCtx  context.Context
	stopWebhook context.CancelCauseFunc
}

// Run returns an error that is not a finding, but a reason why the report would not be whole.
func Run(ctx context.Context, options Options) (*Report, error) {
	l := &linter{Options: options, released: map[string]*crdfiles.Definition{}, objects: shareOfObjects(options.Files.Definitions)}
	l.webhookCtx, l.stopWebhook = context.WithCancelCause(ctx)
	defer l.stopWebhook(nil)
	report, definitions := &Report{Findings: []Finding{}}, l.Files.Definitions
	report.addMistakes(definitionInvalid, l.Files, l.Mistakes)
	if l.Released != nil {
		l.findRemovedCRDs(report)
		report.addMistakes(againstUnreadable, l.Released, l.ReleasedMistakes)
		for i, old := range l.Released.Definitions {
			l.released[old.CRD.Name] = &l.Released.Definitions[i]
		}
	}
	if l.Webhook != nil {
		defer l.Webhook.client.CloseIdleConnections()
		if l.converted = convertedByWebhook(definitions); len(l.converted) == 0 && l.Mistakes == nil {
			l.stopWebhook(errors.New("no CRD has several versions, so the webhook was sent nothing: give --api the CRDs that it converts"))
		}
	}
	reports, errs := make([]Report, len(definitions)), make([]error, len(definitions))
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(definitions), func(i int) {
		errs[i] = l.check(&reports[i], definitions[i])
		reports[i].seen = nil
		reports[i].locate(l.Files, definitions[i])
	})
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	for i := range reports {
		report.merge(&reports[i])
	}
	if err := context.Cause(l.webhookCtx); err != nil {
		report.add(webhookFailed, "", "", "", err.Error())
	}
	report.allow(l.AllowFiles)
	return report, errors.Join(errs...)
}

// findRemovedCRDs takes a report that has only the mistakes of the files.
func (l *linter) findRemovedCRDs(report *Report) {
	present := map[string]bool{}
	for _, f := range report.Findings {
		present[f.Resource] = true
	}
	// A file that could not be read may hold any CRD.
	if present[""] {
		return
	}
	for _, d := range l.Files.Definitions {
		present[d.CRD.Name] = true
	}
	for _, old := range l.Released.Definitions {
		if name := old.CRD.Name; !present[name] {
			report.put(Finding{Check: crdRemoved, Resource: name, File: old.File, Line: l.Released.Lines(old.File, name).OfKey("metadata.name"),
				Message: "the CRD is gone, and with it every client's way to its stored objects: keep it until they are deleted"})
		}
	}
}

// convertedByWebhook picks the CRDs of several versions that have a webhook or rules. If none
// has either, as where a kustomize patch adds the webhook, it picks all of several versions.
func convertedByWebhook(definitions []crdfiles.Definition) map[string]bool {
	marked, all := map[string]bool{}, map[string]bool{}
	for _, d := range definitions {
		if len(d.CRD.Spec.Versions) > 1 {
			if all[d.CRD.Name] = true; d.Webhook || d.Conversion != nil {
				marked[d.CRD.Name] = true
			}
		}
	}
	if len(marked) == 0 {
		return all
	}
	return marked
}

func (l *linter) check(report *Report, d crdfiles.Definition) error {
	d, err := d.Whole()
	if err != nil {
		return err
	}
	old := l.released[d.CRD.Name]
	// A team that has only CRDs converts them in its own way.
	schemasOnly := l.Released != nil && !l.converted[d.CRD.Name] && d.Conversion == nil && (old == nil || old.Conversion == nil)
	d.Webhook = d.Webhook && !schemasOnly
	k, err := d.Kind()
	if report.addMistakes(definitionInvalid, l.Files, err); err != nil {
		return nil
	}
	r, err := newResource(d)
	if err != nil {
		return err
	}
	r.kind = k
	switch {
	case old == nil:
		r.advise(report, nil)
	case old.Digest() != d.Digest():
		was, err := newResource(*old)
		if report.addMistakes(againstUnreadable, l.Released, err); err == nil {
			c := comparison{old: was, new: r, report: report}
			// Nothing is known of what a webhook did.
			if c.compareSchemas(); !schemasOnly && (!was.Webhook || was.Conversion != nil) {
				c.compareRules()
			}
			r.advise(report, was)
		}
	}
	if schemasOnly {
		return nil
	}
	r.warnOfSteps(report)
	report.Hidden = r.hiddenFields()
	r.warnOfSubresources(report)
	r.tryObjects(report, l.objects)
	if l.converted[d.CRD.Name] && l.webhookCtx.Err() == nil {
		if err := r.compareWithWebhook(l.webhookCtx, report, l.Webhook); err != nil {
			l.stopWebhook(err)
		}
	}
	return nil
}

func find(definitions []crdfiles.Definition, name string) *crdfiles.Definition {
	if i := slices.IndexFunc(definitions, func(d crdfiles.Definition) bool { return d.CRD.Name == name }); i >= 0 {
		return &definitions[i]
	}
	return nil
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
