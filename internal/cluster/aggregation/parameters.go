package aggregation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	validatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/strata/strata/internal/upstream"
)

// ParameterCheck is a query parameter of a Probe. With it, a server answers with an
// error if it may not read the parameters of an admission policy that concerns it.
const ParameterCheck = "checkPolicyParameters"

var parameterVerbs = []string{"get", "list", "watch"}

// unreadableParameters says that the server lacks the right to read some parameters. Any other error means that the check itself failed.
type unreadableParameters struct{ error }

// parameterUse is one admission policy's need for parameters.
type parameterUse struct {
	policy string
	kind   admissionregistrationv1.ParamKind
}

// checkParametersAtStart refuses a first installation that could not apply the cluster's policies. A server
// of a registered API goes on, as a policy that came later must not take reads out of service too.
func (h *Host) checkParametersAtStart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	problem := h.checkParameters(ctx)
	if problem == nil {
		return nil
	}
	if errors.As(problem, &unreadableParameters{}) && h.options.Registers() {
		if registered, err := h.isRegistered(ctx); err != nil {
			return err
		} else if !registered {
			return problem
		}
	}
	h.log.Error("An admission policy may fail writes", "err", problem)
	return nil
}

// isRegistered reports whether the cluster sends any version of the catalog's groups to a Service.
func (h *Host) isRegistered(ctx context.Context) (bool, error) {
	client, err := apiregistration.NewForConfig(h.config)
	if err != nil {
		return false, err
	}
	list, err := client.APIServices().List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, fmt.Errorf("listing the cluster's APIServices: %w", err)
	}
	groups := h.catalog.Groups()
	return slices.ContainsFunc(list.Items, func(item apiregistrationv1.APIService) bool {
		return item.Spec.Service != nil && slices.Contains(groups, item.Spec.Group)
	}), nil
}

// checkParameters returns unreadableParameters, with the commands that mend it, if a policy needs what the server may not read.
func (h *Host) checkParameters(ctx context.Context) error {
	uses, err := h.parameterUses(ctx)
	if err != nil {
		return fmt.Errorf("listing the cluster's admission policies: %w", err)
	}
	var policies, resources []string
	for _, use := range uses {
		resource, found := h.resourceOf(ctx, use.kind)
		if !found {
			continue
		}
		denied, err := deniedVerbs(ctx, h.client, authorizationv1.ResourceAttributes{Group: resource.Group, Resource: resource.Resource}, parameterVerbs)
		if err != nil {
			return fmt.Errorf("asking the cluster for this server's permissions: %w", err)
		}
		if len(denied) > 0 {
			policies, resources = append(policies, use.policy), append(resources, resource.String())
		}
	}
	if len(policies) == 0 {
		return nil
	}
	self, err := h.client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("asking the cluster who this server is: %w", err)
	}
	slices.Sort(resources)
	resources = slices.Compact(resources)
	role := h.catalog.Name + "-reads-" + strings.Join(resources, "-")
	return unreadableParameters{fmt.Errorf("the servers may not read the parameters of the admission policy %s. Exclude this API from it, or run: "+
		"kubectl create clusterrole %s --verb=%s --resource=%s && kubectl create clusterrolebinding %s --clusterrole=%[2]s --user=%[6]s",
		strings.Join(policies, ", "), role, strings.Join(parameterVerbs, ","), strings.Join(resources, ","),
		strings.TrimSuffix(role+"-"+h.options.Service.Namespace, "-"), shellWord(self.Status.UserInfo.Username))}
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// parameterUses lists the policies that have a binding which gives them parameters for a request to this server.
func (h *Host) parameterUses(ctx context.Context) (uses []parameterUse, err error) {
	scope := newPolicyScope(h.catalog)
	for _, source := range []struct{ plugin, policies, bindings string }{
		{validatingpolicy.PluginName, "validatingadmissionpolicies", "validatingadmissionpolicybindings"},
		{mutatingpolicy.PluginName, "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"},
	} {
		if h.off.Has(source.plugin) {
			continue
		}
		// As JSON, the mutating types have the same fields for matching and parameters as the validating ones.
		var policies admissionregistrationv1.ValidatingAdmissionPolicyList
		var bindings admissionregistrationv1.ValidatingAdmissionPolicyBindingList
		if err := errors.Join(h.listAsJSON(ctx, source.policies, &policies), h.listAsJSON(ctx, source.bindings, &bindings)); err != nil {
			return nil, err
		}
		for _, p := range policies.Items {
			givesParameters := func(b admissionregistrationv1.ValidatingAdmissionPolicyBinding) bool {
				return b.Spec.PolicyName == p.Name && b.Spec.ParamRef != nil &&
					len(scope.within(p.Spec.MatchConstraints).within(b.Spec.MatchResources).meeting(p.Spec.MatchConditions)) > 0
			}
			if p.Spec.ParamKind != nil && !guardsCRDs(h.catalog, p.Name) && slices.ContainsFunc(bindings.Items, givesParameters) {
				uses = append(uses, parameterUse{p.Name, *p.Spec.ParamKind})
			}
		}
	}
	return uses, nil
}

// listAsJSON decodes the list of a resource of admissionregistration.k8s.io, whatever its kind, into list.
func (h *Host) listAsJSON(ctx context.Context, resource string, list runtime.Object) error {
	result := h.client.AdmissionregistrationV1().RESTClient().Get().Resource(resource).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return result.Error()
	}
	return json.Unmarshal(body, list)
}

// resourceOf looks a kind up. If the cluster does not serve it, no right would help, and a CRD would fare the same.
func (h *Host) resourceOf(ctx context.Context, kind admissionregistrationv1.ParamKind) (resource schema.GroupResource, found bool) {
	gv, err := schema.ParseGroupVersion(kind.APIVersion)
	if err != nil {
		return resource, false
	}
	root := "apis"
	if gv.Group == "" {
		root = "api"
	}
	var list metav1.APIResourceList
	if h.client.Discovery().RESTClient().Get().AbsPath(root, gv.String()).Do(ctx).Into(&list) != nil {
		return resource, false
	}
	for _, r := range list.APIResources {
		if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
			return gv.WithResource(r.Name).GroupResource(), true
		}
	}
	return resource, false
}

// WithParameterCheck answers 503 to a request with ParameterCheck if the server may not read some parameters.
func (h *Host) WithParameterCheck(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/apis/"+probePrefix) && r.URL.Query().Has(ParameterCheck) {
			if err := h.checkParameters(r.Context()); err != nil {
				status := responsewriters.ErrorToAPIStatus(apierrors.NewServiceUnavailable(err.Error()))
				responsewriters.WriteRawJSON(int(status.Code), status, w)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// parameterExplainer adds the cause and the remedy to a refusal for parameters that have not been read.
type parameterExplainer struct {
	admission.MutationInterface
	validation admission.ValidationInterface
	check      func(context.Context) error
}

// explainParameters wraps a chain of admission plugins, which both mutates and validates.
func explainParameters(chain admission.Interface, check func(context.Context) error) admission.Interface {
	return parameterExplainer{chain.(admission.MutationInterface), chain.(admission.ValidationInterface), check}
}

func (e parameterExplainer) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return e.explain(ctx, e.MutationInterface.Admit(ctx, a, o))
}

func (e parameterExplainer) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return e.explain(ctx, e.validation.Validate(ctx, a, o))
}

func (e parameterExplainer) explain(ctx context.Context, err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !strings.Contains(refusal.ErrStatus.Message, upstream.ParametersNotSynced) {
		return err
	}
	if cause := e.check(ctx); errors.As(cause, &unreadableParameters{}) {
		refusal.ErrStatus.Message += ": " + cause.Error()
		// For a 422, kubectl prints the causes in place of the message.
		if details := refusal.ErrStatus.Details; details != nil {
			details.Causes = append(details.Causes, metav1.StatusCause{Message: cause.Error()})
		}
	}
	return err
}
