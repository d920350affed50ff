package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/strata/strata/internal/support/jsontree"
	"github.com/strata/strata/internal/support/treediff"
)

// The author makes each copy at the sample's version. The visitor then writes to it at the version under test.
const (
	author  = "strata-check-author"
	visitor = "strata-check-visitor"
)

// sampleRun is the run of every check on one sample.
type sampleRun struct {
	*subject
	cluster   *cluster
	workspace *workspace

	// setByServer holds the paths that change on a write at the sample's own
	// version, where no conversion is to blame.
	setByServer []string
	// takenOverOnWrite holds the paths whose ownership passes to the writer on such a write.
	takenOverOnWrite []string
	// statusErr is why the copies do not have the sample's status.
	statusErr error
}

// A step checks one thing at one version. It returns a remark if it passes.
type step struct {
	name string
	run  func(t *sampleRun, ctx context.Context, v *version) (remark string, err error)
	// readOnly is set if the step makes no copy, and homeOnly if it is for the sample's version alone.
	readOnly, homeOnly bool
}

var steps = []step{
	{name: "schema", run: (*sampleRun).checkSchema, readOnly: true},
	{name: "subresources", run: (*sampleRun).checkSubresources, readOnly: true},
	{name: "create", run: (*sampleRun).checkCreate, homeOnly: true},
	{name: "get", run: (*sampleRun).checkGet},
	{name: "list", run: (*sampleRun).checkList},
	{name: "watch", run: (*sampleRun).checkWatch},
	{name: "write-back", run: (*sampleRun).checkWriteBack},
	{name: "no-annotations", run: (*sampleRun).checkWithoutAnnotations},
	{name: "scale", run: (*sampleRun).checkScale},
	{name: "status", run: (*sampleRun).checkStatus},
	{name: "apply", run: (*sampleRun).checkApply},
}

// untested is the error of a step that could not find out.
type untested struct{ error }

func (u untested) Unwrap() error { return u.error }

func untestedf(format string, args ...any) error { return untested{fmt.Errorf(format, args...)} }

// copyFailed is the error of a step whose copy could not be made.
type copyFailed struct{ error }

func (n copyFailed) Unwrap() error { return n.error }

// run returns a result for each step at each version, and the error, if any,
// that kept the sample from being tested.
func (t *sampleRun) run(ctx context.Context) (checks []Check, blocker error) {
	blocker = t.workspace.prepare(ctx, t.home)
	// The sample's own version goes first, to learn what a write changes even with no conversion.
	others := slices.DeleteFunc(slices.Clone(t.versions), func(v *version) bool { return v == t.home })
	for _, s := range steps {
		for _, v := range append([]*version{t.home}, others...) {
			var remark string
			var err error
			switch {
			case s.homeOnly && v != t.home:
				continue
			case ctx.Err() != nil:
			case v.unavailable != nil:
				err = untestedf("discovery of %s failed: %w", v.groupVersion, v.unavailable)
			case !s.readOnly && blocker != nil:
				err = untested{blocker}
			default:
				remark, err = s.run(t, ctx, v)
				// What stays is tried again, and reported, at the end.
				_ = t.workspace.deleteCopies(ctx, 0)
			}
			if ctx.Err() != nil {
				err = untestedf("interrupted")
			}
			if errors.As(err, &copyFailed{}) || errors.As(err, new(*url.Error)) && v.unavailable == nil {
				blocker = cmp.Or(blocker, err)
			}
			checks = append(checks, t.resultOf(s.name, v, remark, err))
		}
	}
	return checks, blocker
}

func (t *sampleRun) resultOf(name string, v *version, remark string, err error) Check {
	check := Check{Name: name, Version: v.name, Result: Pass, Detail: remark, Kind: t.sample.GroupVersionKind().GroupKind().String(), Sample: t.sample.GetName(), subject: t.subject}
	switch {
	case err == nil:
		return check
	case errors.As(err, &untested{}), errors.As(err, &copyFailed{}), errors.As(err, new(*url.Error)),
		apierrors.IsForbidden(err), apierrors.IsMethodNotSupported(err), apierrors.IsUnsupportedMediaType(err):
		check.Result = Skip
	default:
		check.Result = Fail
	}
	check.Detail = err.Error()
	return check
}

func (t *sampleRun) client(v *version) dynamic.ResourceInterface { return t.workspace.client(v) }

// newCopy creates a copy of the sample, and returns it as the server answered.
func (t *sampleRun) newCopy(ctx context.Context) (created *unstructured.Unstructured, err error) {
	obj := manifest(t.sample)
	err = t.workspace.create(ctx, t.home, obj, func(ctx context.Context) (err error) {
		created, err = t.client(t.home).Create(ctx, obj, metav1.CreateOptions{FieldManager: author, FieldValidation: metav1.FieldValidationStrict})
		return err
	})
	if err != nil {
		return nil, copyFailed{fmt.Errorf("cannot create a copy: %w", err)}
	}
	return t.giveStatus(ctx, created), nil
}

func (t *sampleRun) sampleHasStatus() bool { return !jsontree.IsZero(t.sample.Object["status"]) }

// giveStatus writes the sample's status to a new copy, so that there is one to lose.
func (t *sampleRun) giveStatus(ctx context.Context, created *unstructured.Unstructured) *unstructured.Unstructured {
	if !t.sampleHasStatus() || !t.home.has("status") {
		return created
	}
	patch, err := (&unstructured.Unstructured{Object: map[string]any{"status": t.sample.Object["status"]}}).MarshalJSON()
	var patched *unstructured.Unstructured
	if err == nil {
		options := metav1.PatchOptions{FieldManager: author, FieldValidation: metav1.FieldValidationStrict}
		patched, err = t.client(t.home).Patch(ctx, created.GetName(), types.MergePatchType, patch, options, "status")
	}
	if t.statusErr = err; err != nil {
		return created
	}
	return patched
}

func (t *sampleRun) checkCreate(ctx context.Context, _ *version) (string, error) {
	created, err := t.newCopy(ctx)
	if err != nil {
		return "", err
	}
	sent := manifest(t.sample)
	// An export's annotations may hold hidden fields, which a server takes in and rewrites.
	sent.SetAnnotations(nil)
	if t.statusErr != nil {
		delete(sent.Object, "status")
	}
	// A server may spell a value its own way, or put a list in order.
	dropped := missing("", sent.Object, created.Object)
	if len(dropped) > 0 && len(t.versions) == 1 {
		return "with only one version, no conversion is to blame, but the server did not keep " + strings.Join(dropped.paths(treediff.Removed), ", "), nil
	}
	return "", dropped.err()
}

func (t *sampleRun) checkSubresources(_ context.Context, v *version) (string, error) {
	var absent, findings []string
	for _, other := range t.versions {
		for _, subresource := range other.subresources {
			if v.has(subresource) || slices.Contains(absent, subresource) {
				continue
			}
			absent = append(absent, subresource)
			finding := fmt.Sprintf("/%s is served at %s but not here", subresource, strings.Join(t.versionsWith(subresource), " and "))
			if subresource == "status" {
				finding += ", so status is lost to any write that leaves it out"
			}
			findings = append(findings, finding)
		}
	}
	if len(findings) > 0 {
		return "", errors.New(strings.Join(findings, "; "))
	}
	return "", nil
}
