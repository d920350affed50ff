package endpoints

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/handlers/fieldmanager"

	"github.com/strata/strata/internal/kind"
)

// exceptMutationOfWrites is the admission that the handlers run. They would
// mutate an object before its hidden fields are back, so a mutator does that.
type exceptMutationOfWrites struct{ admission.Interface }

func (e exceptMutationOfWrites) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	mutating, ok := e.Interface.(admission.MutationInterface)
	if !ok || a.GetOperation() == admission.Create || a.GetOperation() == admission.Update {
		return nil
	}
	return mutating.Admit(ctx, a, o)
}

func (e exceptMutationOfWrites) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if validating, ok := e.Interface.(admission.ValidationInterface); ok {
		return validating.Validate(ctx, a, o)
	}
	return nil
}

// mutator runs mutating admission on whole objects.
type mutator struct {
	chain      admission.MutationInterface
	interfaces admission.ObjectInterfaces
}

// newMutator returns nil if there is no admission.
func newMutator(c *Config, k *kind.Kind, equivalents runtime.EquivalentResourceMapper) *mutator {
	if c.Admission == nil {
		return nil
	}
	scheme := c.Catalog.Scheme
	return &mutator{
		chain: fieldmanager.NewManagedFieldsValidatingAdmissionController(admission.WithAudit(c.Admission)).(admission.MutationInterface),
		interfaces: &admission.RuntimeObjectInterfaces{
			ObjectCreater:            scheme,
			ObjectTyper:              scheme,
			ObjectDefaulter:          scheme,
			ObjectConvertor:          restoringConvertor{Scheme: scheme, kind: k},
			EquivalentResourceMapper: equivalents,
		},
	}
}

// restoringConvertor holds webhooks and policies to the same rule as clients: one
// that patches a narrow view changes only what the view shows, even if it
// replaces all the annotations.
type restoringConvertor struct {
	*runtime.Scheme
	kind *kind.Kind
}

func (c restoringConvertor) Convert(in, out, context any) error {
	view, isObject := in.(kind.Object)
	if !isObject || reflect.TypeOf(out) != reflect.PointerTo(c.kind.HubType) {
		return c.Scheme.Convert(in, out, context)
	}
	kinds, _, err := c.ObjectKinds(view)
	if err != nil {
		return err
	}
	if c.kind.Version(kinds[0].Version) == nil {
		return c.Scheme.Convert(in, out, context)
	}
	restored, err := c.kind.Restore(view, kinds[0].Version, out.(kind.Object))
	if err == nil {
		kind.Assign(out.(kind.Object), restored)
	}
	return err
}
