package aggregation

import (
	"context"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store"
)

const (
	probePrefix = "strata-adoption."

	// automanagedLabel marks the APIServices that the host keeps for its CRDs.
	automanagedLabel = "kube-aggregator.kubernetes.io/automanaged"

	// vacancyTimeout is longer than the host takes to put such an APIService back.
	vacancyTimeout = 5 * time.Second
)

// Probe is an API without resources, which the servers register beside a group
// that CRDs serve or have served. It shows whether the host reaches them before
// anything depends on that. It also brings their /openapi/v3 to the host, which
// fetches none for an APIService that began as a CRD's.
func Probe(group string) schema.GroupVersion {
	return schema.GroupVersion{Group: probePrefix + group, Version: "v1"}
}

// OpenAPIProbe is another such API, which is registered while the group's CRDs are
// hidden. It brings the kinds to the host's /openapi/v2, as DescribeKindsAtProbes explains.
func OpenAPIProbe(group string) schema.GroupVersion {
	return schema.GroupVersion{Group: probePrefix + group, Version: "openapi"}
}

// FreezePolicy names the admission policy that closes a group's CRDs to writes.
// The servers do not apply it.
func FreezePolicy(catalog *kind.Catalog, group string) string {
	return catalog.Name + "-adopt." + group
}

// AdoptRules returns what the adopt command needs for a group.
func AdoptRules(catalog *kind.Catalog, group string) []rbacv1.PolicyRule {
	var crds, resources, statuses []string
	apiServices := []string{apiServiceName(OpenAPIProbe(group))}
	for _, k := range catalog.Kinds {
		if k.Group == group {
			crds, resources, statuses = append(crds, k.GroupResource().String()), append(resources, k.Plural), append(statuses, k.Plural+"/status")
		}
	}
	for _, gv := range catalog.GroupVersions(group) {
		apiServices = append(apiServices, apiServiceName(gv))
	}
	return []rbacv1.PolicyRule{
		rule("list", "apiextensions.k8s.io", "customresourcedefinitions"),
		rule("get patch", "apiextensions.k8s.io", "customresourcedefinitions", crds...),
		rule("list", "apiregistration.k8s.io", "apiservices"),
		rule("delete", "apiregistration.k8s.io", "apiservices", apiServices...),
		rule("list", admissionGroup, "validatingwebhookconfigurations"),
		rule("get create patch delete", admissionGroup, "validatingadmissionpolicies validatingadmissionpolicybindings", FreezePolicy(catalog, group)),
		rule("get list watch create update delete", group, strings.Join(resources, " ")),
		rule("update", group, strings.Join(statuses, " ")),
	}
}

// MissingAdoptRights describes the rights in AdoptRules that a client lacks.
func MissingAdoptRights(ctx context.Context, client kubernetes.Interface, catalog *kind.Catalog, group string) ([]string, error) {
	var needs []need
	for _, r := range AdoptRules(catalog, group) {
		needs = append(needs, need{rule: r})
	}
	return missingPermissions(ctx, client, needs)
}

// route says who serves a group.
type route int

const (
	// toStrata is for a group that no CRD has a claim on.
	toStrata route = iota
	// toCluster leaves every version to the CRDs, even one that they lack: an
	// empty list there would make the garbage collector take the objects for deleted.
	toCluster
	// toStrataOverCRDs replaces the APIServices of the CRDs.
	toStrataOverCRDs
)

// routeOf decides from a group's record, or else from who serves it now. The
// record must be read after the APIServices, so that a stale decision conflicts.
func (a *apiServices) routeOf(ctx context.Context, group string, gate *store.AdoptionGate, all []apiregistrationv1.APIService) (route, error) {
	record, err := gate.Read(ctx)
	if err != nil {
		return toCluster, err
	}
	has := func(test func(*apiregistrationv1.APIService) bool) bool {
		return slices.ContainsFunc(all, func(item apiregistrationv1.APIService) bool { return item.Spec.Group == group && test(&item) })
	}
	local := has(func(item *apiregistrationv1.APIService) bool { return item.Spec.Service == nil })
	if local || record.Phase != adoption.None {
		delete(a.vacantSince, group)
	}
	switch {
	case record.Phase.RoutesToStrata() && local && !has(a.isOurs):
		return a.takeIfFrozen(ctx, group)
	case record.Phase.RoutesToStrata():
		return toStrataOverCRDs, nil
	case record.Phase != adoption.None:
		return toCluster, nil
	case has(a.isOurs) && !gate.Left():
		return toStrata, nil
	case local:
		if !gate.Left() {
			a.log.Info("The cluster serves a group itself, and keeps it until it is adopted", "group", group, "run", a.catalog.Name+" adopt "+group)
		}
		gate.Leave(true)
		return toCluster, nil
	case gate.Left() && a.isBrieflyVacant(group):
		return toCluster, nil
	}
	gate.Leave(false)
	return toStrata, nil
}

// takeIfFrozen routes a group to the servers only if its CRDs are closed to writes. The group's
// record is not enough, because a restored etcd can bring back a record from before an undo.
func (a *apiServices) takeIfFrozen(ctx context.Context, group string) (route, error) {
	bindings, err := a.bindings.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + FreezePolicy(a.catalog, group)})
	if err != nil {
		return toCluster, err
	}
	if len(bindings.Items) == 0 {
		a.log.Error("etcd says that a group is adopted, but its CRDs take writes, so they keep it", "group", group, "run", a.catalog.Name+" adopt "+group)
		return toCluster, nil
	}
	return toStrataOverCRDs, nil
}

// isBrieflyVacant reports whether a group that was left to the cluster has had no APIService for less than vacancyTimeout.
func (a *apiServices) isBrieflyVacant(group string) bool {
	if a.vacantSince[group].IsZero() {
		a.vacantSince[group] = time.Now()
	}
	return time.Since(a.vacantSince[group]) < vacancyTimeout
}
