// Package lint checks CRDs and their Conversions with no server. Its files are grouped by task:
//
//   - lint.go runs the checks that checks.go lists. Those of the files alone are in
//     warnings.go, advice.go and objects*.go.
//   - against*.go finds what new files would break of released ones.
//   - guess*.go finds the likely rules between two schemas, and draft*.go writes rules out.
//   - webhook*.go compares the rules with a running conversion webhook.
//   - report*.go and allow.go collect the findings and print them.
//
// They share a tree of each version's fields (fields.go), and follow a field over one
// step (edge.go) or over several (route.go).
package lint

import (
	"context"
	"errors"
	"runtime"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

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

// linter holds the state of one run.
type linter struct {
	Options
	released map[string]*crdfiles.Definition
	// objects is how many to draw at each version.
	objects int
	// invalid holds the names of the CRDs whose files have mistakes. It holds "" if a file could not
	// be read, as that file may contain any CRD or Conversion.
	invalid sets.Set[string]
	// converted holds the CRDs to send to the webhook, which is not asked again once webhookCtx ends.
	converted   map[string]bool
	webhookCtx  context.Context
	stopWebhook context.CancelCauseFunc
}

// Run returns the findings. Its error is never a finding: it says why the report would be incomplete.
func Run(ctx context.Context, options Options) (*Report, error) {
	l := &linter{Options: options, released: map[string]*crdfiles.Definition{}, invalid: sets.New[string](), objects: shareOfObjects(options.Files.Definitions)}
	l.webhookCtx, l.stopWebhook = context.WithCancelCause(ctx)
	defer l.stopWebhook(nil)
	report, definitions := &Report{Findings: []Finding{}}, l.Files.Definitions
	report.addMistakes(definitionInvalid, l.Files, l.Mistakes)
	for _, f := range report.Findings {
		l.invalid.Insert(f.Resource)
	}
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

func (l *linter) findRemovedCRDs(report *Report) {
	if l.invalid.Has("") {
		return
	}
	present := l.invalid.Clone()
	for _, d := range l.Files.Definitions {
		present.Insert(d.CRD.Name)
	}
	for _, old := range l.Released.Definitions {
		if name := old.CRD.Name; !present.Has(name) {
			report.put(Finding{Check: crdRemoved, Resource: name, File: old.File, Line: l.Released.Lines(old.File, name).OfKey("metadata.name"),
				Message: "the CRD is gone, and with it every client's way to its stored objects: keep it until they are deleted"})
		}
	}
}

// convertedByWebhook picks the CRDs of several versions that have a webhook or rules. If none
// has either, as where a kustomize patch adds the webhook, it picks all of several versions.
func convertedByWebhook(definitions []crdfiles.Definition) map[string]bool {
	byKey, all := map[string]bool{}, map[string]bool{}
	for _, d := range definitions {
		if len(d.CRD.Spec.Versions) > 1 {
			if all[d.CRD.Name] = true; d.Webhook || d.Conversion != nil {
				byKey[d.CRD.Name] = true
			}
		}
	}
	if len(byKey) == 0 {
		return all
	}
	return byKey
}

func (l *linter) check(report *Report, d crdfiles.Definition) error {
	d, err := d.Whole()
	if err != nil {
		return err
	}
	old := l.released[d.CRD.Name]
	// A team that has only CRDs converts them in its own way.
	schemasOnly := l.Released != nil && !l.converted[d.CRD.Name] && d.Conversion == nil && (old == nil || old.Conversion == nil)
	// Findings that depend on the rules would be wrong while some of the rules cannot be read.
	rulesUnreadable := d.Conversion == nil && l.invalid.Has("") || d.Conversion != nil && l.invalid.Has(d.CRD.Name)
	d.Webhook = d.Webhook && !schemasOnly && !rulesUnreadable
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
			if c.compareSchemas(); !schemasOnly && !rulesUnreadable && (!was.Webhook || was.Conversion != nil) {
				c.compareRules()
			}
			r.advise(report, was)
		}
	}
	if schemasOnly {
		return nil
	}
	if rulesUnreadable {
		r.warnOfSubresources(report)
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
