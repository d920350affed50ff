package crdkeeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/strata/strata/internal/cluster/oldcrds"
)

// settleTime lets every kube-apiserver see a change, and finish the requests that began before it.
const settleTime = time.Second

var errNotReviewed = errors.New("kube-apiserver has not asked the webhook to review the CRD")

// sync makes one pass. A CRD that is there before the webhook goes through these steps:
//
//  1. The review of the CRD is registered, and so is the admission of objects that have carriers.
//     With the strategy None, writes that could lose a field are also held.
//  2. Once no pod of an earlier release is left, an empty patch passes through that review, which sets the conversion.
//  3. Admission is widened to all objects, and the hold ends.
//
// Objects without carriers come last because admission writes carriers, which another converter would store at the wrong version.
func (r *resource) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	caBundle, err := r.CABundle()
	if err != nil {
		return err
	}
	live, err := r.configure(ctx, caBundle)
	hasConversion := func() bool { return equality.Semantic.DeepEqual(live.Spec.Conversion, r.conversion(caBundle)) }
	if err == nil && live != nil && !isReleased(live) && !oldcrds.HasRawVersion(live) && !hasConversion() {
		if live, err = r.requestReview(ctx, live); err == nil && !hasConversion() {
			err = errNotReviewed
		}
		if err == nil {
			r.Log.Info("Set the conversion of a CRD", "crd", r.name)
			live, err = r.configure(ctx, caBundle)
		}
	}
	r.connected.Store(err == nil && live != nil && hasConversion())
	return WithRemedy(r.Catalog, err)
}

// requestReview sends the empty patch, and returns the CRD as admission has left it.
func (r *resource) requestReview(ctx context.Context, live *crd) (*crd, error) {
	if !r.converts(live) {
		if err := r.checkRollout(ctx); err != nil {
			return nil, err
		}
		settle(ctx)
	}
	// The precondition keeps this from undoing a change that an adoption has just made.
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}}`, live.ResourceVersion)
	reviewed, err := r.CRDs.CustomResourceDefinitions().Patch(ctx, r.name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Name(r.Catalog.Name)})
	if apierrors.IsConflict(err) {
		// Most often another replica was first.
		return r.CRDs.CustomResourceDefinitions().Get(ctx, r.name, metav1.GetOptions{})
	}
	return reviewed, err
}

// configure writes the webhook configurations that suit the CRD, and returns that CRD, or nil if the cluster lacks it.
// It reads the configurations first, so that a replica that has decided from an older CRD gets a conflict.
func (r *resource) configure(ctx context.Context, caBundle []byte) (live *crd, err error) {
	client := r.Client.AdmissionregistrationV1()
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		mutating, err := client.MutatingWebhookConfigurations().Get(ctx, r.configurationName(), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		validating, err := client.ValidatingWebhookConfigurations().Get(ctx, r.configurationName(), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if live, err = r.CRDs.CustomResourceDefinitions().Get(ctx, r.name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			live = nil
		} else if err != nil || oldcrds.HasRawVersion(live) {
			// An adoption switches the conversion off for a while, and puts it back itself.
			return err
		}
		if owner := mutating.Labels[installationLabel]; owner != "" && owner != r.Namespace {
			return fmt.Errorf("the MutatingWebhookConfiguration %s belongs to the webhook in the namespace %q: uninstall one of the two", mutating.Name, owner)
		}

		if r.admitsAll(live) && slices.ContainsFunc(mutating.Webhooks, isHolding) {
			settle(ctx)
		}
		mutatingWebhooks, validatingWebhooks := r.webhooks(caBundle, live)
		wantedValidating := &admissionregistrationv1.ValidatingWebhookConfiguration{TypeMeta: typeMeta("ValidatingWebhookConfiguration"), Webhooks: validatingWebhooks}
		wantedMutating := &admissionregistrationv1.MutatingWebhookConfiguration{TypeMeta: typeMeta("MutatingWebhookConfiguration"), Webhooks: mutatingWebhooks}
		// Mutation comes on first, as validation alone would refuse a write that has dropped a carrier.
		if err := r.apply(ctx, mutatingResource, mutating, wantedMutating); err != nil {
			return err
		}
		return r.apply(ctx, validatingResource, validating, wantedValidating)
	})
	if err == nil {
		r.configured.Store(true)
	}
	return live, err
}

type configuration interface {
	runtime.Object
	metav1.Object
}

// apply writes the webhooks of a configuration unless it has changed since it was read. current is empty if there was none.
func (r *resource) apply(ctx context.Context, resource string, current, wanted configuration) error {
	wanted.SetName(r.configurationName())
	wanted.SetLabels(map[string]string{nameLabel: Name(r.Catalog.Name), installationLabel: r.Namespace})
	wanted.SetResourceVersion(current.GetResourceVersion())
	wanted.SetOwnerReferences(current.GetOwnerReferences())
	if current.GetResourceVersion() == "" {
		// The manifests bring it empty. If a pod makes it again during an uninstall, it must go with the role.
		role, err := r.Client.RbacV1().ClusterRoles().Get(ctx, clusterRoleName(r.Catalog.Name, r.Namespace), metav1.GetOptions{})
		if err == nil {
			wanted.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}})
		} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return err
		}
	}
	body, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	return r.Client.AdmissionregistrationV1().RESTClient().Patch(types.ApplyPatchType).Resource(resource).Name(wanted.GetName()).
		Param("fieldManager", Name(r.Catalog.Name)).Param("force", "true").Body(body).Do(ctx).Error()
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: admissionregistrationv1.SchemeGroupVersion.String(), Kind: kind}
}

func settle(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(settleTime):
	}
}
