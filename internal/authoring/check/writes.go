package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/support/treediff"
)

// put returns the write that sends back what was read, after edit, if any.
func (t *sampleRun) put(ctx context.Context, v *version, edit func(*unstructured.Unstructured), subresource ...string) write {
	return func(read *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if edit != nil {
			edit(read)
		}
		return t.client(v).Update(ctx, read, metav1.UpdateOptions{FieldManager: visitor}, subresource...)
	}
}

// putOnCopy makes a copy, and returns what a put does to it.
func (t *sampleRun) putOnCopy(ctx context.Context, v *version, edit func(*unstructured.Unstructured), subresource ...string) (differences, error) {
	created, err := t.newCopy(ctx)
	if err != nil {
		return nil, err
	}
	e, err := t.observe(ctx, v, created.GetName(), t.put(ctx, v, edit, subresource...), subresource...)
	if err != nil {
		return nil, err
	}
	return t.losses(e), nil
}

func (t *sampleRun) checkWriteBack(ctx context.Context, v *version) (string, error) {
	losses, err := t.putOnCopy(ctx, v, nil)
	if err != nil {
		return "", err
	}
	if changed := losses.paths(treediff.Changed); v == t.home && len(changed) > 0 {
		t.setByServer = changed
		losses = slices.DeleteFunc(losses, func(d treediff.Difference) bool { return d.Change == treediff.Changed })
		return "not counted, as the server changes them on any write: " + strings.Join(changed, ", "), losses.err()
	}
	return "", losses.err()
}

func (t *sampleRun) checkWithoutAnnotations(ctx context.Context, v *version) (string, error) {
	losses, err := t.putOnCopy(ctx, v, func(read *unstructured.Unstructured) { read.SetAnnotations(nil) })
	if err != nil {
		return "", err
	}
	return "", losses.outside("metadata.annotations").err()
}

func (t *sampleRun) checkStatus(ctx context.Context, v *version) (string, error) {
	if len(t.versionsWith("status")) == 0 {
		return "", untestedf("no version has /status")
	}
	if !v.has("status") {
		return "", t.checkUnguardedStatus(ctx, v)
	}
	losses, err := t.putOnCopy(ctx, v, nil, "status")
	switch {
	case err != nil:
		return "", err
	case len(losses) > 0:
		return "", losses.err()
	case t.statusErr != nil:
		return "", untestedf("cannot give a copy the sample's status: %w", t.statusErr)
	case !t.sampleHasStatus():
		return "the sample has no status: add one to test its fields too", nil
	}
	return "", nil
}

// checkUnguardedStatus writes as a client does that counts on /status to guard the status.
func (t *sampleRun) checkUnguardedStatus(ctx context.Context, v *version) error {
	losses, err := t.putOnCopy(ctx, v, func(read *unstructured.Unstructured) { delete(read.Object, "status") })
	if err != nil {
		return err
	}
	if len(losses) > 0 {
		return fmt.Errorf("with no /status here, a write without status %w", losses.err())
	}
	return untestedf("this version has no /status")
}

func (t *sampleRun) checkScale(ctx context.Context, v *version) (string, error) {
	if len(t.versionsWith("scale")) == 0 {
		return "", untestedf("no version has /scale")
	}
	if !v.has("scale") {
		return "", untestedf("this version has no /scale")
	}
	created, err := t.newCopy(ctx)
	if err != nil {
		return "", err
	}
	var from, to, answered int64
	e, err := t.observe(ctx, v, created.GetName(), func(scale *unstructured.Unstructured) (answer *unstructured.Unstructured, err error) {
		from = replicas(scale)
		for _, to = range nearbyCounts(from) {
			scale.Object["spec"] = map[string]any{"replicas": to}
			if answer, err = t.put(ctx, v, nil, "scale")(scale); !apierrors.IsInvalid(err) {
				break
			}
		}
		if err == nil {
			answered = replicas(answer)
		}
		return answer, err
	}, "scale")
	if err != nil {
		return "", err
	}
	if answered != to {
		return "", fmt.Errorf("asked for %d replicas, and /scale answered %d", to, answered)
	}
	losses := t.losses(e)
	// One field, whatever its name, was meant to change.
	if i := slices.IndexFunc(losses, func(d treediff.Difference) bool { return d.Before == from && d.After == to }); i >= 0 {
		losses = slices.Delete(losses, i, i+1)
	}
	return "", losses.err()
}

func replicas(scale *unstructured.Unstructured) int64 {
	// A Scale leaves out a count of 0.
	count, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	return count
}

// nearbyCounts lists the counts to try until the kind accepts one. Fewer comes
// first, as replicas may be real pods; 0 is avoided, as it may be omitted.
func nearbyCounts(current int64) []int64 {
	if current > 1 {
		return []int64{current - 1, current + 1, current}
	}
	return []int64{current + 1, current}
}
