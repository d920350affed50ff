package adopt

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/oldcrds"
)

// aggregatedAPIServices returns those APIServices of the groups that lead to a Service, and not to CRDs.
func (h *host) aggregatedAPIServices(ctx context.Context, groups ...string) ([]apiregistrationv1.APIService, error) {
	list, err := h.apiServices.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the cluster's APIServices: %w", err)
	}
	return slices.DeleteFunc(list.Items, func(item apiregistrationv1.APIService) bool {
		return !slices.Contains(groups, item.Spec.Group) || item.Spec.Service == nil
	}), nil
}

// removeAPIServices deletes each unless it has been replaced.
func (h *host) removeAPIServices(ctx context.Context, items []apiregistrationv1.APIService) error {
	for _, item := range items {
		err := h.apiServices.Delete(ctx, item.Name, *metav1.NewPreconditionDeleteOptions(string(item.UID)))
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("removing the APIService %s: %w", item.Name, err)
		}
	}
	return nil
}

// whoServes returns the ID of the server that answers for a version, which is
// empty for the cluster itself.
func (h *host) whoServes(ctx context.Context, gv schema.GroupVersion) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.REST.Get().AbsPath("apis", gv.Group, gv.Version).URL().String(), nil)
	if err != nil {
		return "", err
	}
	response, err := h.HTTP.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return "", fmt.Errorf("/apis/%s answers %s, %q", gv, response.Status, body)
	}
	return response.Header.Get(aggregation.ServerHeader), nil
}

// awaitRoutes waits until this kube-apiserver sends each of the CRDs' versions to Strata, or none.
func (m *move) awaitRoutes(ctx context.Context, crds []*crd, toStrata bool) error {
	return await(ctx, stepTimeout, func(ctx context.Context) error {
		for _, c := range crds {
			for _, version := range oldcrds.ServedVersions(c) {
				gv := schema.GroupVersion{Group: m.Group, Version: version}
				if server, err := m.host.whoServes(ctx, gv); err != nil {
					return err
				} else if (server != "") != toStrata {
					return fmt.Errorf("the APIService of %s has not changed sides: see that the servers run, and read their logs", gv)
				}
			}
		}
		return nil
	})
}
