package ownership

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

// kubectl's server-side apply takes over from its client-side apply without
// conflicts, and can hand back to it. Both rest on the server's help. Say that
// client-side apply last sent {size: 1, image: a}, and that someone then set the
// size to 3. A server-side apply of {size: 2, image: b} conflicts only over the size.
const (
	kubectlManager    = "kubectl"
	clientSideManager = "kubectl-client-side-apply"
)

// withoutClientSideConflicts drops the conflicts over fields that still hold
// what client-side apply last sent.
func (t *Tracker) withoutClientSideConflicts(conflicts []conflict, live *kind.Views) []conflict {
	var last unstructured.Unstructured
	if err := last.UnmarshalJSON([]byte(live.Hub.GetAnnotations()[corev1.LastAppliedConfigAnnotation])); err != nil {
		return conflicts
	}
	version := last.GroupVersionKind().Version
	// Its version has been retired. What client-side apply still owns, nobody has changed since.
	if last.GroupVersionKind().GroupKind() == t.kind.GroupKind() && t.kind.Version(version) == nil {
		return slices.DeleteFunc(conflicts, func(c conflict) bool { return c.owner.Manager == clientSideManager })
	}
	// An annotation that cannot be understood excuses nothing.
	sent, err := t.typedConfig(&last, version)
	if err != nil {
		return conflicts
	}
	fields, err := sent.ToFieldSet()
	if err != nil {
		return conflicts
	}
	// The Go type spells quantities as the live object does.
	view, err := t.kind.FromMerged(sent, version)
	if err != nil {
		return conflicts
	}
	t.kind.Default(view)
	hub, err := t.kind.Replace(view, version, live)
	if err != nil {
		return conflicts
	}
	since := newChange(t.kind, t.kind.Views(hub), live)
	return slices.DeleteFunc(conflicts, func(c conflict) bool {
		// A manifest that has moved leaves its fields with an entry at its first version.
		applied := fields.Has(c.path)
		if c.owner.version != version {
			applied = c.owner.Manager == clientSideManager
		}
		drift, err := since.at(c.owner.version)
		return applied && err == nil && !drift.Modified.Has(c.path) && !drift.Added.Has(c.path) && !drift.Removed.Has(c.path)
	})
}

// refreshLastApplied keeps client-side apply's annotation true, if obj has one.
func refreshLastApplied(obj kind.Object, config *unstructured.Unstructured) error {
	if obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation] == "" {
		return nil
	}
	config = config.DeepCopy()
	carrier.Set(config, corev1.LastAppliedConfigAnnotation, "")
	text, err := json.Marshal(config.Object)
	if err != nil {
		return err
	}
	carrier.Set(obj, corev1.LastAppliedConfigAnnotation, string(text)+"\n")
	if apivalidation.ValidateAnnotationsSize(obj.GetAnnotations()) != nil {
		carrier.Set(obj, corev1.LastAppliedConfigAnnotation, "")
	}
	return nil
}
