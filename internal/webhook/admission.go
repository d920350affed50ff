package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/dynamic"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
	"github.com/strata/strata/internal/write/ownership"
)

var admissionReview = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// admission is one AdmissionReview on its way to an answer.
type admission struct {
	*definition
	objects dynamic.Interface
	// now is the cluster's time when the review arrived.
	now time.Time

	uid, operation, namespace, name string
	resource                        schema.GroupResource
	version, subresource, manager   string
	// sent is nil for a delete, and old for a create.
	sent, old *object
	// waitsForDependents is set for a delete that will add a finalizer.
	waitsForDependents bool

	patch    []patchOperation
	warnings []string
}

// admitWith returns the function that answers a review with the verdict of decide.
func (h *Handler) admitWith(decide func(context.Context, *admission) error) func(context.Context, *reader, *writer) error {
	return func(ctx context.Context, in *reader, out *writer) error {
		a, err := readAdmission(in)
		if err != nil {
			return err
		}
		a.objects, a.now = h.options.Objects, h.options.Clock.Now()
		if a.definition, err = h.findResource(a.resource); err == nil {
			err = a.check()
		}
		if err == nil {
			err = decide(ctx, a)
		}
		response, err := a.respond(err)
		if err != nil {
			return err
		}
		out.writeValue(admissionv1.AdmissionReview{TypeMeta: admissionReview, Response: response})
		return out.err
	}
}

func readAdmission(in *reader) (*admission, error) {
	a := &admission{}
	review, err := in.readReview(func(name string) { a.readMember(in, name) })
	if err == nil && (review != admissionReview || a.operation == "") {
		err = errors.New("the body must be an AdmissionReview of " + admissionReview.APIVersion + ", with a request that has an operation")
	}
	return a, err
}

func (a *admission) readMember(in *reader, name string) {
	switch name {
	case "uid":
		a.uid = in.readString()
	case "operation":
		a.operation = in.readString()
	case "namespace":
		a.namespace = in.readString()
	case "name":
		a.name = in.readString()
	case "subResource":
		a.subresource = in.readString()
	case "resource":
		parts := in.readStrings()
		a.resource, a.version = schema.GroupResource{Group: parts["group"], Resource: parts["resource"]}, parts["version"]
	case "object":
		a.sent = readObject(in)
	case "oldObject":
		a.old = readObject(in)
	case "options":
		options, _ := in.readValue().(map[string]any)
		a.manager, _ = options["fieldManager"].(string)
		policy, _ := options["propagationPolicy"].(string)
		a.waitsForDependents = policy != "" && policy != string(metav1.DeletePropagationBackground) || options["orphanDependents"] == true
	default:
		in.readRaw()
	}
}

func (a *admission) actor() ownership.Actor {
	return ownership.Actor{Manager: a.manager, Version: a.version, Subresource: a.subresource}
}

func (a *admission) is(operation admissionv1.Operation) bool { return a.operation == string(operation) }

// check refuses a review that lacks what its operation has, and a write that cannot be converted.
func (a *admission) check() error {
	version := a.version
	if err := a.checkVersion(version); err != nil {
		return err
	}
	own := a.Version(version)
	hasSubresource := a.subresource == "" || a.is(admissionv1.Update) &&
		(a.subresource == kind.StatusSubresource && own.HasStatus || a.subresource == kind.ScaleSubresource && own.Scale != nil)
	isWrite := a.is(admissionv1.Create) || a.is(admissionv1.Update) || a.is(admissionv1.Delete)
	if !isWrite || !hasSubresource || (a.sent == nil) != a.is(admissionv1.Delete) || (a.old == nil) != a.is(admissionv1.Create) {
		return fmt.Errorf("the review is no create, update or delete that %s has at %s, or it lacks one of its objects", a.resource, version)
	}
	for _, o := range []*object{a.sent, a.old} {
		if o != nil && a.subresource != kind.ScaleSubresource && o.groupVersionKind() != a.GroupVersion(version).WithKind(a.Name) {
			return fmt.Errorf("the review is about %s at %s, and holds an object of another kind or version", a.resource, version)
		}
	}
	if a.is(admissionv1.Delete) {
		return nil
	}
	if err := a.checkConversion(version); err != nil {
		return apierrors.NewServiceUnavailable(err.Error())
	}
	return nil
}

func (a *admission) respond(refusal error) (response *admissionv1.AdmissionResponse, err error) {
	response = &admissionv1.AdmissionResponse{UID: types.UID(a.uid), Allowed: refusal == nil}
	if worded, ok := errors.AsType[*apierrors.StatusError](refusal); ok {
		response.Result = &worded.ErrStatus
	} else if refusal != nil {
		response.Result = &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: refusal.Error()}
	} else if response.Warnings = a.warnings; len(a.patch) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(a.patch)
	}
	return response, err
}

// forbidden returns the 422 for a write that kube-apiserver leaves no way to keep.
func (a *admission) forbidden(path, format string, args ...any) error {
	return apierrors.NewInvalid(a.GroupKind(), a.name, field.ErrorList{{Type: field.ErrorTypeForbidden, Field: path, Detail: fmt.Sprintf(format, args...)}})
}

// outcome is a write, as it was sent and as the engine would make it.
type outcome struct {
	*write.Reviewed
	// sent is the view that kube-apiserver has now, and assumed what conversion would make of it.
	sent, assumed kind.Object
	// old is the stored view, and nil on create. result is the view that the engine gives.
	old, result kind.Object
}

// review runs the write through the engine. It returns nil for one that kube-apiserver will refuse as stale.
func (a *admission) review(ctx context.Context) (_ *outcome, err error) {
	o := &outcome{}
	if o.sent, err = a.viewOf(a.sent, true); err != nil {
		return nil, err
	}
	if path := a.unknownField(a.sent, false); path != "" {
		return nil, a.unknownFieldError(path, a.version)
	}
	var stored kind.Object
	if a.old != nil {
		if o.old, err = a.viewOf(a.old, true); err != nil {
			return nil, err
		}
		if path := a.unknownField(a.old, true); path != "" {
			return nil, a.unknownFieldError(path, a.version)
		}
		// kube-apiserver compares the two as numbers.
		if strings.TrimLeft(o.sent.GetResourceVersion(), "0") != strings.TrimLeft(o.old.GetResourceVersion(), "0") {
			return nil, nil
		}
		if stored, err = a.openStored(o.old); err != nil {
			return nil, err
		}
	}
	if o.assumed, _, err = a.open(o.sent); err != nil {
		return nil, a.forbidden("metadata.annotations", "this is a copy of an incomplete view: %v", err)
	}
	o.Reviewed, err = a.writer.Review(ctx, write.Review{Actor: a.actor(), Namespace: a.namespace, Name: a.name, Sent: o.sent, Assumed: o.assumed, Now: a.now}, stored)
	if err != nil {
		return nil, err
	}
	o.result, err = o.New.At(a.version)
	return o, err
}

func (a *admission) openStored(view kind.Object) (kind.Object, error) {
	hub, ignored, err := a.open(view)
	if err != nil {
		return nil, a.forbidden("metadata.annotations", "%v", err)
	}
	for _, key := range ignored {
		a.warnings = append(a.warnings, fmt.Sprintf("the stored annotation %s cannot be read, so it counts as empty", key))
	}
	return hub, nil
}
