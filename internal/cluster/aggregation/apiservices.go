package aggregation

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/util/retry"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store"
)

// These are the priorities of a CRD. Versions of equal priority are ordered by
// name, v1 before v1beta1, which holds even between builds with different versions.
const (
	groupPriority   = 1000
	versionPriority = 100
)

func apiServiceName(gv schema.GroupVersion) string { return gv.Version + "." + gv.Group }

// apiServices writes the APIServices of one catalog.
type apiServices struct {
	catalog  *kind.Catalog
	service  Service
	client   apiregistration.APIServiceInterface
	roles    rbacclient.ClusterRoleInterface
	bindings admissionclient.ValidatingAdmissionPolicyBindingInterface
	crds     oldcrds.Client
	log      *slog.Logger

	// owner is the shipped ClusterRole, once it has been seen.
	owner *metav1.OwnerReference
	// vacantSince is when a group that was left to the cluster was first seen without APIServices.
	vacantSince map[string]time.Time
	// crdChecks has the outcome of the last check of each adopted group's CRDs.
	crdChecks map[string]crdCheck
}

// sync registers each version that every live server serves, and no other.
// It writes nothing if all is in order.
func (a *apiServices) sync(ctx context.Context, live *liveservers.Registry, own liveservers.Server, gates store.AdoptionGates, caBundle []byte) error {
	return retry.OnError(retry.DefaultRetry, lostRace, func() error {
		if err := a.findOwner(ctx); err != nil {
			return err
		}
		// Reading these before the servers means that a decision made from a
		// stale list of servers conflicts with a newer one instead of undoing it.
		list, err := a.client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		servers, _, err := live.List(ctx)
		if err != nil {
			return err
		}
		// Records lapse while etcd is away or full. If this server's has, so may
		// that of one which lacks a version, and nothing may be added.
		recorded := slices.ContainsFunc(servers, func(s liveservers.Server) bool { return s.ID == own.ID })
		servers = append(servers, own)
		if err := a.removeFormerGroups(ctx, list.Items); err != nil {
			return err
		}
		var registered []string
		for _, group := range a.catalog.Groups() {
			route, err := a.routeOf(ctx, group, gates[group], list.Items)
			if err != nil {
				return err
			}
			served := slices.DeleteFunc(a.catalog.GroupVersions(group), func(gv schema.GroupVersion) bool {
				return route == toCluster || !liveservers.ServedByAll(servers, gv)
			})
			existing := map[schema.GroupVersion]*apiregistrationv1.APIService{}
			for i, item := range list.Items {
				gv := schema.GroupVersion{Group: item.Spec.Group, Version: item.Spec.Version}
				existing[gv] = &list.Items[i]
				if gv.Group == group && a.isOurs(&item) && (route == toCluster || !liveservers.ServedByAll(servers, gv)) {
					if err := a.remove(ctx, &item); err != nil {
						return err
					}
				}
			}
			if document := existing[OpenAPIProbe(group)]; a.routedToServers(served, existing) && existing[Probe(group)] != nil && a.hideCRDs(ctx, group, gates[group]) {
				served = append(served, OpenAPIProbe(group))
			} else if document != nil && a.isOurs(document) && (route == toCluster || gates[group].Moving()) {
				if err := a.remove(ctx, document); err != nil {
					return err
				}
			}
			if route != toStrata || existing[Probe(group)] != nil {
				served = append(served, Probe(group))
			}
			for _, gv := range served {
				if existing[gv] == nil && !recorded {
					continue
				}
				if err := a.put(ctx, gv, existing[gv], caBundle, route); err != nil {
					return err
				}
				if gv.Group == group {
					registered = append(registered, apiServiceName(gv))
				}
			}
		}
		return a.keepRightToRemove(ctx, registered, list.Items)
	})
}

// lostRace reports whether another replica wrote first.
func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (a *apiServices) isOurs(item *apiregistrationv1.APIService) bool {
	s := item.Spec.Service
	return s != nil && s.Namespace == a.service.Namespace && s.Name == a.service.Name
}

// findOwner looks for the shipped ClusterRole. A server that runs under other
// roles has none, but one that has lost it is being uninstalled, and must not
// bring back what the garbage collector removes.
func (a *apiServices) findOwner(ctx context.Context) error {
	role, err := a.roles.Get(ctx, ClusterRoleName(a.catalog, a.service.Namespace), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && a.owner == nil:
		return nil
	case err != nil:
		return err
	case role.DeletionTimestamp != nil:
		return fmt.Errorf("the ClusterRole %s, which owns them, is being deleted", role.Name)
	}
	a.owner = &metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}
	return nil
}

func (a *apiServices) remove(ctx context.Context, item *apiregistrationv1.APIService) error {
	err := a.client.Delete(ctx, item.Name, *metav1.NewRVDeletionPrecondition(item.ResourceVersion))
	switch {
	case err == nil:
		a.log.Info("Removed the APIService of a version that not every live server serves, or that goes back to its CRD", "name", item.Name)
	case apierrors.IsForbidden(err):
		// It was registered by hand, or under other roles than the shipped ones.
		a.log.Error("An APIService leads to a version that is not served, which blocks namespace deletion", "err", err, "run", "kubectl delete apiservice "+item.Name)
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}

// put creates or corrects one APIService. current is nil if it does not exist yet.
func (a *apiServices) put(ctx context.Context, gv schema.GroupVersion, current *apiregistrationv1.APIService, caBundle []byte, route route) error {
	wanted := &apiregistrationv1.APIService{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiregistrationv1.SchemeGroupVersion.String(), Kind: "APIService"},
		ObjectMeta: metav1.ObjectMeta{Name: apiServiceName(gv)},
	}
	if current != nil {
		if current.Spec.Service == nil && route != toStrataOverCRDs {
			return fmt.Errorf("the cluster serves %s itself, probably from a CustomResourceDefinition. Deleting that would delete all its objects: "+
				"move them with the adopt command, or delete it only if none is needed", gv)
		}
		if other := current.Spec.Service; other != nil && !a.isOurs(current) {
			return fmt.Errorf("%s leads to another Service, %s/%s: if that installation is gone, run 'kubectl delete apiservice %[1]s'", current.Name, other.Namespace, other.Name)
		}
		// Changed in place, a CRD's APIService stays available, and no request fails.
		wanted = current.DeepCopy()
		delete(wanted.Labels, automanagedLabel)
	}
	metav1.SetMetaDataLabel(&wanted.ObjectMeta, "app.kubernetes.io/name", a.catalog.Name)
	if a.owner != nil {
		wanted.OwnerReferences = []metav1.OwnerReference{*a.owner}
	}
	wanted.Spec = apiregistrationv1.APIServiceSpec{
		Service:              &apiregistrationv1.ServiceReference{Namespace: a.service.Namespace, Name: a.service.Name, Port: &a.service.Port},
		Group:                gv.Group,
		Version:              gv.Version,
		CABundle:             caBundle,
		GroupPriorityMinimum: groupPriority,
		VersionPriority:      versionPriority,
	}
	if current != nil {
		if equality.Semantic.DeepEqual(wanted, current) {
			return nil
		}
		_, err := a.client.Update(ctx, wanted, metav1.UpdateOptions{FieldManager: a.catalog.Name})
		return err
	}
	body, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	if _, err = a.client.Patch(ctx, wanted.Name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: a.catalog.Name}); err == nil {
		a.log.Info("Registered an APIService", "name", wanted.Name)
	}
	return err
}
