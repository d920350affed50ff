package endpoints

import (
	"context"
	"maps"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
)

// handlersAdmission is the admission that the handlers run. They would mutate
// an object before its hidden fields are back, so the write's stage does that.
type handlersAdmission struct {
	admission.Interface
	scheme *kind.Scheme
}

func (h handlersAdmission) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	chain, ok := h.Interface.(admission.MutationInterface)
	if !ok || a.GetOperation() == admission.Create || a.GetOperation() == admission.Update {
		return nil
	}
	return chain.Admit(ctx, a, admissionViews{h.scheme, o.GetEquivalentResourceMapper()})
}

func (h handlersAdmission) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if chain, ok := h.Interface.(admission.ValidationInterface); ok {
		return chain.Validate(ctx, a, admissionViews{h.scheme, o.GetEquivalentResourceMapper()})
	}
	return nil
}

// admissionViews shows hub objects to webhooks and policies. Its views are
// unstructured, which their dispatchers leave at the version that was asked for.
type admissionViews struct {
	*kind.Scheme
	equivalents runtime.EquivalentResourceMapper
}

func (v admissionViews) GetObjectCreater() runtime.ObjectCreater     { return v }
func (v admissionViews) GetObjectTyper() runtime.ObjectTyper         { return v }
func (v admissionViews) GetObjectDefaulter() runtime.ObjectDefaulter { return v }
func (v admissionViews) GetObjectConvertor() runtime.ObjectConvertor { return v }

func (v admissionViews) GetEquivalentResourceMapper() runtime.EquivalentResourceMapper {
	return v.equivalents
}

func (v admissionViews) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	if gvk == write.ScaleKind {
		return &autoscalingv1.Scale{}, nil
	}
	view := &unstructured.Unstructured{}
	view.SetGroupVersionKind(gvk)
	return view, nil
}

// Convert keeps the top-level map of out, which CEL may already hold.
func (v admissionViews) Convert(in, out, context any) error {
	shown, ok := out.(*unstructured.Unstructured)
	if !ok {
		return v.Scheme.Convert(in, out, context)
	}
	view, err := v.ConvertToVersion(in.(runtime.Object), shown.GroupVersionKind().GroupVersion())
	if err != nil {
		return err
	}
	return fill(shown, view)
}

func fill(shown *unstructured.Unstructured, view runtime.Object) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(view)
	if err == nil {
		clear(shown.Object)
		maps.Copy(shown.Object, content)
	}
	return err
}

func (c *call) admit(ctx context.Context, obj, old kind.Object) error {
	if old == nil {
		return c.validateCreate(ctx, obj.DeepCopyObject())
	}
	return c.validateUpdate(ctx, obj.DeepCopyObject(), old.DeepCopyObject())
}
