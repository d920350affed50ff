package livecrd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/structural"
	"github.com/strata/strata/internal/ops/references"
	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/support/printable"
)

// RetireOptions adjusts a retirement.
type RetireOptions struct {
	// Kind converts as the CRD's webhook does, and has all of the CRD's versions. Without it, no field manager of such a CRD can be moved.
	Kind *kind.Kind
	// Rate is the most objects to write in a second. Zero is no limit.
	Rate                                     float64
	DryRun, FixReferences, AcceptDifferences bool
}

// RetireReport is the answer of crd retire. Its JSON form is a promise.
type RetireReport struct {
	retire.Summary
	// StoredVersions is the CRD's status.storedVersions as the run leaves it.
	StoredVersions []string `json:"storedVersions"`
}

// Print writes the report for people.
func (r *RetireReport) Print(w io.Writer) error {
	return r.PrintUnder(w, fmt.Sprintf("%s: found %s, %d with a field manager at %s and %d with an owner at it; storedVersions is %v",
		r.Resource, printable.Count(r.Objects, "object"), r.Managed, r.Version, r.Owned, r.StoredVersions))
}

// retirement is one run of Retire.
type retirement struct {
	Cluster
	RetireOptions
	crd    *crdobjects.CRD
	gvk    schema.GroupVersionKind
	editor *retire.Editor
	report *RetireReport
	// knowsRules is false if Kind has the CRD's names and schemas, but may not convert as the cluster does.
	knowsRules bool
}

// Retire does all that must be done before a version can leave a CRD. If anything is in the
// way at the start, it changes nothing. Each object is changed by itself, and storedVersions
// last, so a run can be killed and run again.
func (c Cluster) Retire(ctx context.Context, crd *crdobjects.CRD, version string, options RetireOptions) (*RetireReport, error) {
	r := &retirement{Cluster: c, RetireOptions: options, crd: crd, knowsRules: options.Kind != nil || !hasWebhook(crd)}
	if r.Kind == nil || !hasWebhook(crd) {
		// With no webhook the cluster converts by field name, whatever rules the files have.
		k, mistakes := structural.NewKind(crd, nil)
		if len(mistakes) > 0 {
			return nil, fmt.Errorf("the CRD %s cannot be used: %s", crd.Name, mistakes[0].Message)
		}
		r.Kind = k
	}
	r.gvk = r.Kind.GroupVersion(version).WithKind(r.Kind.Name)
	r.report = &RetireReport{Summary: retire.NewSummary(r.Kind, version, preferredVersion(crd, version), r.DryRun), StoredVersions: crd.Status.StoredVersions}
	r.report.StorageVersion = crdobjects.StorageVersion(crd)
	if err := r.run(ctx); ctx.Err() != nil {
		return nil, errors.New("interrupted: run this again to finish")
	} else if err != nil {
		return nil, err
	}
	r.report.Next = r.next()
	return r.report, nil
}

// preferredVersion returns the newest served version but for the retiring one, or "" if there is none.
func preferredVersion(crd *crdobjects.CRD, retiring string) string {
	for _, version := range Versions(crd) {
		if version != retiring && slices.Contains(oldcrds.ServedVersions(crd), version) {
			return version
		}
	}
	return ""
}

func (r *retirement) run(ctx context.Context) (err error) {
	report := r.report
	if what, remedy := r.checkReachable(r.crd); what != "" {
		report.AddInTheWay(what, remedy)
		return nil
	}
	if report.PreferredVersion == "" {
		report.AddInTheWay("the CRD serves no other version", "serve the version that is to take its place")
	} else if report.StorageVersion == report.Version {
		report.AddInTheWay(report.Version+" is the CRD's storage version", "set storage: true on "+report.PreferredVersion+" in its place, and apply the CRD")
	}
	hasSuccessor := len(report.InTheWay) == 0
	if r.editor, err = retire.NewEditor(r.Kind, &report.Summary); err != nil {
		return err
	}
	if err := r.checkRights(ctx); err != nil {
		return err
	}
	if err := r.survey(ctx, r.DryRun && hasSuccessor); err != nil {
		return err
	}
	finder, err := references.NewFinder(r.Config, kind.Collect(r.Program, []*kind.Kind{r.Kind}), r.Progress)
	if err != nil {
		return err
	}
	finder.ServedByCRD = true
	if err := report.SearchCluster(ctx, finder.Find, r.Kind, r.FixReferences); err != nil {
		return err
	}
	defer r.editor.ReportUnowned()
	if r.DryRun || len(report.InTheWay) > 0 {
		return nil
	}
	if err := r.awaitStorageVersion(ctx); err != nil {
		return err
	}
	if err := r.rewriteAll(ctx); err != nil || report.Unfinished() {
		return err
	}
	return r.removeStoredVersion(ctx)
}

// checkRights finds a missing right before the run could stop halfway for it.
func (r *retirement) checkRights(ctx context.Context) error {
	for _, needed := range []authorizationv1.ResourceAttributes{
		{Verb: "patch", Group: r.crd.Spec.Group, Resource: r.crd.Spec.Names.Plural},
		{Verb: "patch", Group: apiextensionsv1.GroupName, Resource: "customresourcedefinitions", Subresource: "status", Name: r.crd.Name},
	} {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &needed}}
		review, err := r.Kubernetes.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("asking the cluster for this user's rights: %w", err)
		}
		if !review.Status.Allowed {
			r.report.AddInTheWay("this user may not patch "+path.Join(needed.Resource+"."+needed.Group, needed.Subresource)+" throughout the cluster", "give --kubeconfig a user who may")
		}
	}
	return nil
}

func (r *retirement) next() string {
	switch report := r.report; {
	case len(report.InTheWay) > 0:
		return "Next: clear what is in the way, and run this again."
	case len(report.Skipped) > 0:
		return "Next: mend what is said of the skipped objects, and run this again."
	case r.DryRun:
		return "Next: run this again without --dry-run."
	case slices.Contains(oldcrds.ServedVersions(r.crd), report.Version):
		return fmt.Sprintf("Next: remove %s from the CRD and from the files. If a client may still write at it, set served: false on it first, and run this again.", report.Version)
	}
	return fmt.Sprintf("Next: remove %s from the CRD and from the files.", r.report.Version)
}
