package aggregation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"
)

// removeFormerGroups deletes the APIServices of the groups that have left the catalog. Those of
// an adopted group stay unless its CRDs are known to be hidden, or the host would serve their old objects.
func (a *apiServices) removeFormerGroups(ctx context.Context, all []apiregistrationv1.APIService) error {
	groups := a.catalog.Groups()
	exists := func(name string) bool {
		return slices.ContainsFunc(all, func(item apiregistrationv1.APIService) bool { return item.Name == name })
	}
	for _, item := range all {
		group := item.Spec.Group
		// Another program may serve its groups at another port of the same Service.
		registeredHere := a.isOurs(&item) && ptr.Deref(item.Spec.Service.Port, 0) == a.service.Port && item.Labels["app.kubernetes.io/name"] == a.catalog.Name
		crdsMayServe := exists(apiServiceName(Probe(group))) && !exists(apiServiceName(OpenAPIProbe(group)))
		if !registeredHere || slices.Contains(groups, group) || strings.HasPrefix(group, probePrefix) || crdsMayServe {
			continue
		}
		if err := a.remove(ctx, &item); err != nil {
			return err
		}
	}
	return nil
}

// keepRightToRemove lets a later build delete the APIServices that this one has registered.
//
// The shipped ClusterRole names only the versions of its own build, and an upgrade replaces it before
// any new server runs. So the manifests have a second role without rules, which the servers fill and an
// upgrade leaves alone. Kubernetes refuses any rule there that they do not hold already.
func (a *apiServices) keepRightToRemove(ctx context.Context, registered []string, all []apiregistrationv1.APIService) error {
	suffix := strings.TrimPrefix(ClusterRoleName(a.catalog, a.service.Namespace), a.catalog.Name)
	role, err := a.roles.Get(ctx, a.catalog.Name+"-apiservices"+suffix, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		// This server runs under other roles.
		return nil
	} else if err != nil {
		return err
	}
	names := sets.New(registered...)
	for _, item := range all {
		if a.isOurs(&item) && slices.ContainsFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.ResourceNames, item.Name) }) {
			names.Insert(item.Name)
		}
	}
	var rules []rbacv1.PolicyRule
	// A rule without names would cover every APIService.
	if len(names) > 0 {
		rules = append(rules, rule("delete", apiregistrationv1.GroupName, "apiservices", sets.List(names)...))
	}
	if equality.Semantic.DeepEqual(role.Rules, rules) {
		return nil
	}
	role.Rules = rules
	if _, err := a.roles.Update(ctx, role, metav1.UpdateOptions{FieldManager: a.catalog.Name}); err != nil {
		return fmt.Errorf("updating the ClusterRole %s: %w", role.Name, err)
	}
	return nil
}
