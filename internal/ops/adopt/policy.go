package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/store"
)

// forbiddenVersion is one that the policy never lets a CRD serve.
const forbiddenVersion = "zz-strata-probe"

func (m *move) policyName() string { return aggregation.FreezePolicy(m.Catalog, m.Group) }

// policy refuses writes to the CRDs' objects, and lets only this command make a CRD
// serve a version. It outlives an uninstall, so the old objects stay hidden then too.
func (m *move) policy() *admissionv1.ValidatingAdmissionPolicy {
	rule := func(group, resource string, operations ...admissionv1.OperationType) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: operations, Rule: admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}}
	}
	isCRD := fmt.Sprintf("request.resource.group == %q", apiextensionsv1.GroupName)
	isOwnChange := fmt.Sprintf("request.?options.?fieldManager.orValue('') == %q && v.name != %q", oldcrds.FieldManager(m.Catalog.Name), forbiddenVersion)
	const wasServed = "oldObject != null && oldObject.spec.versions.exists(old, old.name == v.name && old.served)"
	return &admissionv1.ValidatingAdmissionPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "ValidatingAdmissionPolicy"},
		ObjectMeta: m.policyMeta(),
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
				rule(m.Group, "*/*", admissionv1.Create, admissionv1.Update, admissionv1.Delete),
				rule(apiextensionsv1.GroupName, "customresourcedefinitions", admissionv1.Create, admissionv1.Update),
			}},
			MatchConditions: []admissionv1.MatchCondition{{
				Name:       "concerns-the-group",
				Expression: fmt.Sprintf("%s ? object.spec.group == %q : request.resource.version != %q", isCRD, m.Group, oldcrds.RawVersion),
			}},
			Validations: []admissionv1.Validation{{
				Expression: isCRD,
				Reason:     new(metav1.StatusReasonForbidden),
				Message:    store.PauseMessage(m.Catalog.Name, m.Group),
			}, {
				Expression: fmt.Sprintf("!(%s) || object.spec.versions.all(v, !v.served || (%s) || (%s))", isCRD, isOwnChange, wasServed),
				Reason:     new(metav1.StatusReasonForbidden),
				Message: fmt.Sprintf("%s has adopted %s, so a CRD of that group would serve stale objects, or none. Add a new kind or version to the servers' --api. "+
					"To apply one of their CRDs, see that they run. To go back to CRDs, run '%s --undo'", m.Catalog.Name, m.Group, m.command()),
			}},
		},
	}
}

func (m *move) policyMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: m.policyName(), Labels: map[string]string{"app.kubernetes.io/name": m.Catalog.Name}}
}

// freeze closes the CRDs to writes, and returns once this kube-apiserver refuses them.
func (m *move) freeze(ctx context.Context, crds []*crd) error {
	policy, policyErr := json.Marshal(m.policy())
	binding, bindingErr := json.Marshal(admissionv1.ValidatingAdmissionPolicyBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "ValidatingAdmissionPolicyBinding"},
		ObjectMeta: m.policyMeta(),
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: m.policyName(), ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	})
	if err := m.lock.Check(ctx); err != nil {
		return err
	}
	// RBAC can limit "create" to one name because these are made by server-side apply.
	client, options := m.host.Kubernetes.AdmissionregistrationV1(), metav1.PatchOptions{FieldManager: m.Catalog.Name, Force: new(true)}
	err := errors.Join(policyErr, bindingErr)
	if err == nil {
		_, err = client.ValidatingAdmissionPolicies().Patch(ctx, m.policyName(), types.ApplyPatchType, policy, options)
	}
	if err == nil {
		_, err = client.ValidatingAdmissionPolicyBindings().Patch(ctx, m.policyName(), types.ApplyPatchType, binding, options)
	}
	if err != nil {
		return fmt.Errorf("applying the ValidatingAdmissionPolicy %s: %w", m.policyName(), err)
	}
	err = m.awaitPolicy(ctx, crds, true)
	m.frozenBy = time.Now()
	return err
}

// unfreeze opens the CRDs to reads and writes.
func (m *move) unfreeze(ctx context.Context, crds []*crd) error {
	if err := m.serveCRDs(ctx, crds); err != nil {
		return err
	}
	client := m.host.Kubernetes.AdmissionregistrationV1()
	for _, remove := range []func(context.Context, string, metav1.DeleteOptions) error{
		client.ValidatingAdmissionPolicyBindings().Delete, client.ValidatingAdmissionPolicies().Delete,
	} {
		if err := remove(ctx, m.policyName(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("removing the ValidatingAdmissionPolicy %s: %w", m.policyName(), err)
		}
	}
	return m.awaitPolicy(ctx, crds, false)
}

// awaitPolicy makes dry runs of a write that the policy forbids. It is one to a
// CRD, because a group may have no object to try.
func (m *move) awaitPolicy(ctx context.Context, crds []*crd, inForce bool) error {
	i := slices.IndexFunc(crds, func(c *crd) bool { return m.kindOf(c) != nil })
	if i < 0 {
		return nil
	}
	return await(ctx, stepTimeout, func(ctx context.Context) error {
		err := m.host.tryAddingVersion(ctx, crds[i].Name, forbiddenVersion)
		switch refused := apierrors.IsForbidden(err) && strings.Contains(err.Error(), m.policyName()); {
		case refused == inForce:
			return nil
		case err != nil:
			return err
		}
		return fmt.Errorf("the cluster does not enforce the ValidatingAdmissionPolicy %s: enable that admission plugin", m.policyName())
	})
}

// isFrozen reports whether the policy that closes the CRDs to writes is bound.
func (m *move) isFrozen(ctx context.Context) (bool, error) {
	_, err := m.host.Kubernetes.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Get(ctx, m.policyName(), metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading the ValidatingAdmissionPolicyBinding %s: %w", m.policyName(), err)
	}
	return err == nil, nil
}
