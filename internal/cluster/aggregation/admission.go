package aggregation

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"

	"github.com/strata/strata/internal/cluster/crdkeeper"
	"github.com/strata/strata/internal/kind"
)

// DelegatePolicy gives c the host's admission and fairness rules. It must
// follow DelegateAccess, because admission policies can ask the authorizer.
func (h *Host) DelegatePolicy(c *genericapiserver.Config) error {
	factory := informers.NewSharedInformerFactoryWithOptions(h.client, 0, informers.WithTransform(trimUnrelatedAdmission(h.catalog)))
	if !h.off.Has(partFairness) {
		seats := c.MaxRequestsInFlight + c.MaxMutatingRequestsInFlight
		if seats <= 0 {
			return errors.New("priority and fairness shares out the limits on requests in flight: set them above 0, or give --enable-priority-and-fairness=false")
		}
		c.FlowControl = flowcontrol.New(factory, h.client.FlowcontrolV1(), seats)
	}

	dynamicClient, err := dynamic.NewForConfig(h.config)
	if err != nil {
		return err
	}
	options := *h.options.Admission
	options.DisablePlugins = sets.List(h.off)
	if err := options.ApplyTo(c, factory, h.client, dynamicClient, feature.DefaultFeatureGate, c.EffectiveVersion, quotaInitializer{}); err != nil {
		return fmt.Errorf("setting up admission: %w", err)
	}
	c.AdmissionControl = explainParameters(c.AdmissionControl, h.checkParameters)
	return startInformers(c, factory)
}

// startInformers holds back readiness until the host's rules are known. The
// generic server's check would also wait for the informers that policies add
// later for their parameters, so one policy with parameters that this server
// may not read would take every replica out of service.
func startInformers(c *genericapiserver.Config, factory informers.SharedInformerFactory) error {
	var synced atomic.Bool
	c.AddReadyzChecks(healthz.NamedCheck("cluster-policy", func(*http.Request) error {
		if !synced.Load() {
			return errors.New("the cluster's admission and fairness rules are not loaded yet")
		}
		return nil
	}))
	return c.AddPostStartHook("start-cluster-informers", func(ctx genericapiserver.PostStartHookContext) error {
		factory.Start(ctx.Done())
		go func() {
			factory.WaitForCacheSync(ctx.Done())
			synced.Store(ctx.Err() == nil)
		}()
		return nil
	})
}

// trimUnrelatedAdmission empties each admission policy that cannot match a request to this
// server, so that the server neither compiles it nor asks to read its parameters.
// It also empties the policies and webhook configurations that guardsCRDs names.
func trimUnrelatedAdmission(catalog *kind.Catalog) func(any) (any, error) {
	scope := newPolicyScope(catalog)
	foreign := func(match *admissionregistrationv1.MatchResources, parameters *admissionregistrationv1.ParamKind, conditions []admissionregistrationv1.MatchCondition) bool {
		requests := scope.within(match)
		// k8s.io/apiserver evaluates the conditions itself, but only once it has read the parameters.
		if parameters != nil {
			requests = requests.meeting(conditions)
		}
		return len(requests) == 0
	}
	return func(obj any) (any, error) {
		switch policy := obj.(type) {
		case *admissionregistrationv1.ValidatingAdmissionPolicy:
			if guardsCRDs(catalog, policy.Name) || foreign(policy.Spec.MatchConstraints, policy.Spec.ParamKind, policy.Spec.MatchConditions) {
				policy.Spec = admissionregistrationv1.ValidatingAdmissionPolicySpec{MatchConstraints: policy.Spec.MatchConstraints, FailurePolicy: policy.Spec.FailurePolicy}
			}
		case *admissionregistrationv1.MutatingAdmissionPolicy:
			if foreign(policy.Spec.MatchConstraints, policy.Spec.ParamKind, policy.Spec.MatchConditions) {
				policy.Spec = admissionregistrationv1.MutatingAdmissionPolicySpec{MatchConstraints: policy.Spec.MatchConstraints, FailurePolicy: policy.Spec.FailurePolicy}
			}
		case *admissionregistrationv1.MutatingWebhookConfiguration:
			if guardsCRDs(catalog, policy.Name) {
				policy.Webhooks = nil
			}
		case *admissionregistrationv1.ValidatingWebhookConfiguration:
			if guardsCRDs(catalog, policy.Name) {
				policy.Webhooks = nil
			}
		}
		return obj, nil
	}
}

// guardsCRDs reports whether a policy or webhook configuration is one that this program installs for the time in
// which CRDs serve its kinds: the freeze of an adoption, or a part of its webhook. Only the host applies those.
func guardsCRDs(catalog *kind.Catalog, name string) bool {
	return slices.ContainsFunc(catalog.Kinds, func(k *kind.Kind) bool {
		crd := k.GroupResource().String()
		return name == FreezePolicy(catalog, k.Group) || name == crdkeeper.ConfigurationName(catalog.Name, crd) || name == crdkeeper.StartupPolicyName(catalog.Name, crd)
	})
}

// quotaInitializer gives the quota plugin no evaluators, which makes it count
// the objects of each resource.
type quotaInitializer struct{}

func (quotaInitializer) Initialize(plugin admission.Interface) {
	if wants, ok := plugin.(initializer.WantsQuotaConfiguration); ok {
		wants.SetQuotaConfiguration(generic.NewConfiguration(nil, nil))
	}
}
