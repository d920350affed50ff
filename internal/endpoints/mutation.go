package endpoints

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/endpoints/handlers/fieldmanager"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/util/dryrun"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
)

// editor hands each edit of a webhook or a policy to the write as it is made.
// The dispatchers alone would convert back only the last version's edits, and
// show a policy nothing of what one for another version did.
type editor struct {
	admissionViews
	admission.MutationInterface
	call     *call
	mutation *write.Mutation
	// object is the hub object or Scale that the dispatchers work from. It follows the edits.
	object kind.Object
	// shown has the latest view of it that a dispatcher holds at each version.
	shown map[string]*unstructured.Unstructured
	// webhook is the one whose patch is being applied, if any.
	webhook string
	err     error
}

func (e *editor) GetObjectDefaulter() runtime.ObjectDefaulter { return e }
func (e *editor) GetObjectConvertor() runtime.ObjectConvertor { return e }

func (e *editor) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	e.shown = map[string]*unstructured.Unstructured{}
	err := e.MutationInterface.Admit(ctx, patchLog{a, e}, o)
	if e.err != nil {
		return e.err
	}
	return err
}

// Default is what the dispatchers call on each view that has been patched.
func (e *editor) Default(patched runtime.Object) {
	by := "a mutating admission policy"
	if e.webhook != "" {
		by = fmt.Sprintf("webhook %q", e.webhook)
	}
	if e.webhook = ""; e.err == nil {
		e.err = e.edit(patched, by)
	}
}

func (e *editor) edit(patched runtime.Object, by string) error {
	k, version := e.call.kind, e.call.version.Name
	view := patched.(kind.Object)
	if content, ok := patched.(*unstructured.Unstructured); ok {
		version = content.GroupVersionKind().Version
		text, err := json.Marshal(content.Object)
		if err != nil {
			return err
		}
		if e.shown[version] == nil {
			return apierrors.NewInternalError(fmt.Errorf("%s changed the object's apiVersion", by))
		}
		if view, _, err = k.Decode(text, version); err != nil {
			return apierrors.NewInternalError(fmt.Errorf("%s made an object that cannot be read: %w", by, err))
		}
		k.Default(view)
		if err := fill(content, view); err != nil {
			return err
		}
		e.shown[version] = content
		if managedfields.ValidateManagedFields(view.GetManagedFields()) != nil {
			view.SetManagedFields(e.object.GetManagedFields())
			e.mutation.Warn(fmt.Sprintf(fieldmanager.InvalidManagedFieldsAfterMutatingAdmissionWarningFormat, by+" damaged it"))
		}
	}
	if err := e.mutation.Edit(view, version, by); err != nil {
		return err
	}
	edited, err := e.mutation.Object()
	if err != nil {
		return err
	}
	kind.Assign(e.object, edited)
	for other, stale := range e.shown {
		if other != version && err == nil {
			err = e.Convert(e.object, stale, nil)
		}
	}
	return err
}

// Convert has nothing to do on the way back, as Default has taken each edit.
func (e *editor) Convert(in, out, context any) error {
	if out == e.object {
		return nil
	}
	err := e.admissionViews.Convert(in, out, context)
	if view, ok := out.(*unstructured.Unstructured); ok && in == e.object {
		e.shown[view.GroupVersionKind().Version] = view
		if view.GetName() == e.mutation.GeneratedName() {
			view.SetName("")
		}
	}
	return err
}

// patchLog learns a webhook's name from the audit annotation for its patch.
type patchLog struct {
	admission.Attributes
	editor *editor
}

func (l patchLog) AddAnnotationWithLevel(key, value string, level auditinternal.Level) error {
	var patch mutating.PatchAuditAnnotation
	if strings.HasPrefix(key, mutating.PatchAuditAnnotationPrefix) && json.Unmarshal([]byte(value), &patch) == nil {
		l.editor.webhook = patch.Webhook
	}
	return l.Attributes.AddAnnotationWithLevel(key, value, level)
}

func (c *call) mutate(ctx context.Context, mutation *write.Mutation) error {
	obj, err := mutation.Object()
	if err != nil {
		return err
	}
	old, err := mutation.Old()
	if err != nil {
		return err
	}
	attributes := c.attributes(ctx, obj.DeepCopyObject(), old)
	chain, ok := c.config.Admission.(admission.MutationInterface)
	if !ok || !chain.Handles(attributes.GetOperation()) {
		return nil
	}
	e := &editor{
		admissionViews: admissionViews{c.config.Catalog.Scheme, c.equivalents}, MutationInterface: chain,
		call: c, mutation: mutation, object: attributes.GetObject().(kind.Object),
	}
	return admission.WithAudit(e).(admission.MutationInterface).Admit(ctx, attributes, e)
}

func (c *call) attributes(ctx context.Context, obj runtime.Object, old kind.Object) admission.Attributes {
	operation, optionsKind := admission.Update, "UpdateOptions"
	var options runtime.Object = c.options.DeepCopy()
	if old == nil {
		operation, optionsKind = admission.Create, "CreateOptions"
		options = &metav1.CreateOptions{DryRun: c.options.DryRun, FieldManager: c.options.FieldManager, FieldValidation: c.options.FieldValidation}
	}
	options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(optionsKind))
	user, _ := request.UserFrom(ctx)
	return admission.NewAttributesRecord(obj, old, c.bodyKind(), c.request.Namespace, c.request.Name, c.groupVersion().WithResource(c.kind.Plural),
		c.request.Subresource, operation, options, dryrun.IsDryRun(c.options.DryRun), user)
}
