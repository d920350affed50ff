package webhook

import (
	"context"
	"errors"
	"fmt"
	"math"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
)

// validate sees the object as it will be stored. It refuses one that conversion would
// read otherwise than the engine means it, and judges the fields that the version hides.
func validate(ctx context.Context, a *admission) error {
	switch {
	case a.is(admissionv1.Delete):
		return a.validateDelete()
	case a.subresource == kind.ScaleSubresource:
		return a.validateScale(ctx)
	}
	o, err := a.review(ctx)
	if err != nil || o == nil {
		return err
	}
	if o.old != nil {
		if err := a.checkKept(o.assumed, o.New); err != nil {
			return err
		}
	}
	if err := a.checkCarriable(o.Old, o.New); err != nil {
		return err
	}
	warnings, err := o.Validate(ctx)
	a.warnings = append(a.warnings, warnings...)
	return err
}

// checkKept refuses a write unless the hub object that kube-apiserver will store has the hidden fields of the one that is meant.
func (a *admission) checkKept(stored kind.Object, meant *kind.Views) error {
	if a.SameContent(stored, meant.Hub) {
		return nil
	}
	version := a.version
	got, err := a.View(stored, version)
	if err != nil {
		return err
	}
	want, err := meant.At(version)
	if err != nil {
		return err
	}
	if carrier.SameHidden(got, want, a.Group) {
		a.warnings = append(a.warnings, "kube-apiserver keeps an earlier carrier for this write, so other versions may show an earlier spelling of a value, or a default; no field is lost")
		return nil
	}
	elsewhere := a.recommend(a.otherVersions(version)...)
	if a.subresource == "" {
		return a.forbidden("metadata.annotations", "the carriers no longer match the fields that %s does not show, as other admission has changed the object after them, "+
			"or the mutating webhook has not run; make this change at %s", version, elsewhere)
	}
	path := map[string]string{kind.StatusSubresource: statusField, kind.ScaleSubresource: "spec.replicas"}[a.subresource]
	return a.forbidden(path, "kube-apiserver keeps the old annotations at /%s, so this write would lose or bring back fields that %s does not show; "+
		"make this change at %s, or in smaller steps with a write to the object itself between them", a.subresource, version, elsewhere)
}

// validateDelete refuses one that would store an incomplete view. A delete that must wait, even
// a repeated one, writes the object back at the request's version, with no other admission.
func (a *admission) validateDelete() error {
	view, err := a.viewOf(a.old, true)
	if err != nil || len(view.GetFinalizers()) == 0 && !a.waitsForDependents {
		return err
	}
	_, err = a.openStored(view)
	return err
}

// validateScale reads the object, as the review has only a Scale.
func (a *admission) validateScale(ctx context.Context) error {
	if a.objects == nil {
		return nil
	}
	count, _, err := unstructured.NestedInt64(a.sent.content, "spec", "replicas")
	if err != nil || count < 0 || count > math.MaxInt32 {
		return errors.New("the review has no valid Scale")
	}
	version := a.version
	scaled, err := a.old.objectMeta(false)
	if err != nil {
		return err
	}
	live, err := a.objects.Resource(a.resource.WithVersion(version)).Namespace(a.namespace).Get(ctx, a.name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return apierrors.NewServiceUnavailable(fmt.Sprintf(
			"the webhook must read the object to check a write to /scale, and could not (%s): check that its role has get on %s", apierrors.ReasonForError(err), a.resource))
	}
	// kube-apiserver stores nothing over another revision than the review's. And as anybody can
	// send a review, the answer tells nothing of an object to one who has not read it.
	if err != nil || live.GetUID() != scaled.UID || live.GetResourceVersion() != scaled.ResourceVersion {
		return nil
	}
	data, err := live.MarshalJSON()
	if err != nil {
		return err
	}
	old, err := a.decode(data)
	if err != nil {
		return err
	}
	stored, err := a.openStored(old)
	if err != nil {
		return err
	}
	scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: int32(count)}}
	reviewed, err := a.writer.Review(ctx, write.Review{Actor: a.actor(), Namespace: a.namespace, Name: a.name, Sent: scale}, stored)
	if err != nil {
		return err
	}
	result, err := reviewed.New.At(version)
	if err != nil {
		return err
	}
	fitted, _, err := a.open(a.withCarriersOf(result, old))
	if err != nil {
		return err
	}
	if err := a.checkKept(fitted, reviewed.New); err != nil {
		return err
	}
	if err := a.checkCarriable(reviewed.Old, reviewed.New); err != nil {
		return err
	}
	// Validation's own errors and warnings may quote any field, and an event shows the uid and resourceVersion to many.
	if _, err := reviewed.Validate(ctx); err != nil {
		return a.forbidden("spec.replicas", "this count makes the object invalid; to see why, read and change the object at %s", a.recommend(a.otherVersions(version)...))
	}
	return nil
}
