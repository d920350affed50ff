package endpoints

import (
	"context"
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write/ownership"
)

// applied is the body of a server-side apply.
type applied struct {
	// config has no carriers, so that nobody comes to own or conflict over one.
	config   *unstructured.Unstructured
	carriers map[string]string
	force    bool
}

func (w *write) parseApplied(ctx context.Context) (*applied, error) {
	d := detailsFrom(ctx)
	if d.patchType != types.ApplyYAMLPatchType {
		return nil, apierrors.NewBadRequest("send an apply as application/apply-patch+yaml")
	}
	content, err := w.decodeApplied(ctx, d.body.Bytes())
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	a := &applied{config: &unstructured.Unstructured{Object: content}, carriers: map[string]string{}, force: d.force}
	wanted := w.groupVersion().WithKind(w.kind.Name)
	if w.subresource == scaleSubresource {
		wanted = scaleKind
	}
	if a.config.GroupVersionKind() != wanted {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the applied object has apiVersion %q and kind %q, but this URL takes %s %s",
			a.config.GetAPIVersion(), a.config.GetKind(), wanted.GroupVersion(), wanted.Kind))
	}
	if name := a.config.GetName(); name != "" && name != w.name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", name, w.name))
	}
	metadata, _ := content["metadata"].(map[string]any)
	if metadata["managedFields"] != nil {
		return nil, apierrors.NewBadRequest("metadata.managedFields must be nil")
	}
	annotations, _ := metadata["annotations"].(map[string]any)
	for _, key := range carrier.Keys(w.kind.Group) {
		if value, ok := annotations[key]; ok {
			a.carriers[key] = fmt.Sprint(value)
			if delete(annotations, key); len(annotations) == 0 {
				delete(metadata, "annotations")
			}
		}
	}
	return a, nil
}

// decodeApplied reads an apply's body, and treats repeated keys as fieldValidation asks.
func (w *write) decodeApplied(ctx context.Context, body []byte) (content map[string]any, err error) {
	// Clients send JSON, which the YAML parser would read several times more slowly.
	if repeated, err := kjson.UnmarshalStrict(body, &content, kjson.DisallowDuplicateFields); err == nil && len(repeated) == 0 {
		return content, nil
	}
	content = nil
	strictErr := utilyaml.UnmarshalStrict(body, &content)
	if strictErr == nil || w.options.FieldValidation == metav1.FieldValidationStrict {
		return content, strictErr
	}
	if err := utilyaml.Unmarshal(body, &content); err != nil {
		return nil, err
	}
	if w.options.FieldValidation != metav1.FieldValidationIgnore {
		warning.AddWarning(ctx, "", strings.Join(strings.Fields(strictErr.Error()), " "))
	}
	return content, nil
}

// apply runs an apply to the resource or to /status.
func (w *write) apply(ctx context.Context, old kind.Object) (kind.Object, error) {
	obj, err := w.tracker.Apply(old, ownership.Apply{
		Actor:  w.actor,
		Config: w.ownConfig(),
		Force:  w.applied.force,
		Warn:   func(messages ...string) { w.warnings = append(w.warnings, messages...) },
		Settle: func(view, base kind.Object, claimed *fieldpath.Set) (kind.Object, error) {
			w.claimed = claimed
			if err := rest.EnsureObjectNamespaceMatchesRequestNamespace(rest.ExpectedNamespaceForScope(request.NamespaceValue(ctx), w.NamespaceScoped()), view); err != nil {
				return nil, err
			}
			view.SetName(w.name)
			if old == nil && len(w.applied.carriers) > 0 {
				annotations := maps.Clone(w.applied.carriers)
				maps.Copy(annotations, view.GetAnnotations())
				view.SetAnnotations(annotations)
			}
			return w.settle(view, base, old)
		},
	})
	if obj != nil && apierrors.IsConflict(err) {
		// Forcing would not help, so the clash is the better answer.
		if errs, clash := w.validate(obj, old); clash {
			return nil, apierrors.NewInvalid(w.kind.GroupKind(), w.name, errs)
		}
	}
	return obj, err
}

// ownConfig returns the part of the applied object that this write governs.
func (w *write) ownConfig() *unstructured.Unstructured {
	config := w.applied.config
	if w.subresource == statusSubresource {
		own := w.identity(config)
		if status, ok := config.Object["status"]; ok {
			own.Object["status"] = status
		}
		return own
	}
	own := &unstructured.Unstructured{Object: maps.Clone(config.Object)}
	if w.kind.HasStatus {
		delete(own.Object, "status")
	}
	return own
}

// identity returns a configuration of the resource that sets no field, and has the preconditions of sent.
func (w *write) identity(sent metav1.Object) *unstructured.Unstructured {
	config := &unstructured.Unstructured{}
	config.SetGroupVersionKind(w.groupVersion().WithKind(w.kind.Name))
	config.SetName(w.name)
	config.SetNamespace(sent.GetNamespace())
	config.SetResourceVersion(sent.GetResourceVersion())
	if uid := sent.GetUID(); uid != "" {
		config.SetUID(uid)
	}
	return config
}
