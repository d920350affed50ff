package check

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/support/treediff"
)

var errBusy = untestedf("something else kept changing the copy, so its changes could not be told from the check's")

// write sends one request, built from what was just read at the version under
// test and bound to its resourceVersion, and returns the answer.
type write func(read *unstructured.Unstructured) (*unstructured.Unstructured, error)

// effect is a copy at the sample's version, in the revisions on either side of
// one write. No controller's change can lie between them.
type effect struct {
	before, after *unstructured.Unstructured
}

// observe reads a copy or its subresource at v, writes, and returns the effect.
func (t *sampleRun) observe(ctx context.Context, v *version, name string, send write, subresource ...string) (effect, error) {
	for deadline := time.Now().Add(requestTimeout); time.Now().Before(deadline); {
		read, err := t.client(v).Get(ctx, name, metav1.GetOptions{}, subresource...)
		if err != nil {
			return effect{}, err
		}
		revision := read.GetResourceVersion()
		before, err := t.client(t.home).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return effect{}, err
		}
		if before.GetResourceVersion() == revision {
			answer, err := send(read)
			if err == nil {
				after, err := t.revision(ctx, name, answer.GetResourceVersion())
				return effect{before, after}, err
			}
			if !isStale(err) {
				return effect{}, err
			}
		}
		time.Sleep(pollInterval / 10)
	}
	return effect{}, errBusy
}

// isStale tells a conflict of resourceVersions from one of field managers.
func isStale(err error) bool {
	return apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

// revision returns a copy as it was at one resourceVersion, at the sample's version.
func (t *sampleRun) revision(ctx context.Context, name, resourceVersion string) (*unstructured.Unstructured, error) {
	current, err := t.client(t.home).Get(ctx, name, metav1.GetOptions{})
	if err != nil || current.GetResourceVersion() == resourceVersion {
		return current, err
	}
	options := named(name)
	options.ResourceVersion, options.ResourceVersionMatch = resourceVersion, metav1.ResourceVersionMatchExact
	list, err := t.client(t.home).List(ctx, options)
	if err != nil {
		return nil, errors.Join(errBusy, err)
	}
	for i := range list.Items {
		if item := &list.Items[i]; item.GetName() == name && item.GetResourceVersion() == resourceVersion {
			return item, nil
		}
	}
	return nil, errBusy
}

// losses returns what a write did to a copy, less the values that the server sets by itself.
func (t *sampleRun) losses(e effect) differences {
	// A label or annotation that the sample lacks is the server's to change, if not to lose.
	own := missing("", manifest(t.sample).Object["metadata"], map[string]any{"labels": map[string]any{}, "annotations": map[string]any{}}).paths(treediff.Removed)
	return slices.DeleteFunc(compareObjects(e.before, e.after), func(d treediff.Difference) bool {
		inMetadata, ok := strings.CutPrefix(d.Path, "metadata.")
		return d.Change == treediff.Changed && (slices.Contains(t.setByServer, d.Path) || ok && !slices.Contains(own, inMetadata))
	})
}
