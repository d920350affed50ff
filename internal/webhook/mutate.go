package webhook

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

// patchOperation is one step of a JSON patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (a *admission) set(value any, path ...string) { a.addToPatch("add", value, path) }
func (a *admission) remove(path ...string)         { a.addToPatch("remove", nil, path) }

func (a *admission) addToPatch(op string, value any, path []string) {
	var pointer string
	for _, name := range path {
		pointer += "/" + pointerEscaper.Replace(name)
	}
	a.patch = append(a.patch, patchOperation{Op: op, Path: pointer, Value: value})
}

// mutate patches the object into what the engine makes of the write. kube-apiserver
// calls it again if later admission changes the object, and it then keeps that change.
func mutate(ctx context.Context, a *admission) error {
	if a.is(admissionv1.Delete) || a.subresource == kind.ScaleSubresource {
		return nil
	}
	o, err := a.review(ctx)
	if err != nil || o == nil {
		return err
	}
	if err := a.checkCarriable(o.Old, o.New); err != nil {
		return err
	}
	if err := a.patchContent(o); err != nil {
		return err
	}
	if owners := o.result.GetManagedFields(); len(owners) == 0 && len(o.sent.GetManagedFields()) > 0 {
		a.remove("metadata", "managedFields")
	} else if len(owners) > 0 && !reflect.DeepEqual(owners, o.sent.GetManagedFields()) {
		a.set(owners, "metadata", "managedFields")
	}
	a.warnings = append(a.warnings, o.Warnings...)
	if a.subresource == kind.StatusSubresource {
		return a.carryStatus(o)
	}
	a.patchCarriers(o)
	return a.raiseGeneration(o)
}

// patchContent matters only for an apply, as any other write reads back as it was sent.
func (a *admission) patchContent(o *outcome) error {
	sent, err := a.model.ContentOf(o.sent)
	if err != nil {
		return err
	}
	result, err := a.model.ContentOf(o.result)
	if err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(sent)), maps.Keys(result))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		value, stays := result[name]
		// kube-apiserver puts back the part that this write may not change.
		isGoverned := !a.Version(a.version).HasStatus || (name == statusField) == (a.subresource == kind.StatusSubresource)
		if isGoverned && !stays {
			a.remove(name)
		} else if isGoverned && !reflect.DeepEqual(value, sent[name]) {
			a.set(value, name)
		}
	}
	return nil
}

func (a *admission) patchCarriers(o *outcome) {
	annotations := a.withCarriersOf(o.sent, o.result).GetAnnotations()
	switch sent := a.sent.annotations; {
	case maps.Equal(annotations, sent):
	case len(annotations) == 0:
		a.remove("metadata", "annotations")
	case len(sent) == 0:
		a.set(annotations, "metadata", "annotations")
	default:
		for _, key := range carrier.Keys(a.Group) {
			old, had := sent[key]
			if value := annotations[key]; value == "" && had {
				a.remove("metadata", "annotations", key)
			} else if value != old {
				a.set(value, "metadata", "annotations", key)
			}
		}
	}
}

// carryStatus sees to it that conversion finds the right hidden status. At /status, kube-apiserver puts the old
// carrier back after admission. Mostly that one still fits. If not, the new one can travel inside the status,
// unless the write is at the storage version: nothing is converted then, and validate refuses the write.
func (a *admission) carryStatus(o *outcome) error {
	version, key := a.version, carrier.StatusKey(a.Group)
	content, err := a.model.ContentOf(o.result)
	if _, hasStatus := content[statusField].(map[string]any); err != nil || !hasStatus || version == a.storage || !a.statusTakesCarrier(version) {
		return err
	}
	fitted, _, err := a.open(a.withCarriersOf(o.result, o.old))
	if err != nil {
		return err
	}
	if !a.SameStatus(fitted, o.New.Hub) || a.sent.hasFreshCarrier {
		a.set(o.result.GetAnnotations()[key], statusField, freshCarrierField)
	}
	return nil
}

// raiseGeneration tells controllers of a write that changes only hidden fields, as an apply can by pruning.
func (a *admission) raiseGeneration(o *outcome) error {
	version := a.version
	same := a.SameContent
	if a.Version(version).HasStatus {
		same = a.SameSpec
	}
	if o.old == nil || !same(o.old, o.result) || same(o.Old.Hub, o.New.Hub) {
		return nil
	}
	if !prunesUnknownFields(a.model.Structural(version)) {
		return a.forbidden("spec", "this write changes only what %s does not show, so kube-apiserver would not raise the generation; make this change at %s",
			version, a.recommend(a.otherVersions(version)...))
	}
	a.set(true, hiddenChangeField)
	return nil
}

// checkCarriable refuses an object whose carriers would be too large at some version. One that
// is too large there already may stay so, unless this write would have to pass through that version.
func (a *admission) checkCarriable(before, after *kind.Views) error {
	size := func(state *kind.Views, version string) (int, error) {
		view, err := state.At(version)
		if view == nil || err != nil {
			return 0, err
		}
		return annotationBytes(view.GetAnnotations()), nil
	}
	const limit = apivalidation.TotalAnnotationSizeLimitB
	for _, version := range a.VersionNames() {
		if !a.serves(version) && version != a.storage {
			continue
		}
		needed, err := size(after, version)
		if err != nil {
			return err
		}
		if needed <= limit {
			continue
		}
		if was, _ := size(before, version); was <= limit || version == a.storage || version == a.version {
			return a.forbidden("metadata.annotations", "at %s the annotations would take %d bytes, with the fields that %[1]s does not show, and kube-apiserver allows %[3]d: "+
				"make those fields or the annotations smaller, or stop serving and storing %[1]s", version, needed, limit)
		}
	}
	return nil
}
