package adopt

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	apiregistration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
)

type crd = crdobjects.CRD

// host is the cluster's side of one group.
type host struct {
	*crdobjects.Client
	group       string
	crds        oldcrds.Client
	apiServices apiregistration.APIServiceInterface
}

func connect(config *rest.Config, program, group string) (*host, error) {
	client, err := crdobjects.NewClient(config)
	if err != nil {
		return nil, err
	}
	registration, err := apiregistration.NewForConfigAndClient(client.Config, client.HTTP)
	if err != nil {
		return nil, err
	}
	crds := oldcrds.Client{CustomResourceDefinitionInterface: client.CRDs, Program: program}
	return &host{Client: client, group: group, crds: crds, apiServices: registration.APIServices()}, nil
}

// groupCRDs returns all of the group's CRDs.
func (h *host) groupCRDs(ctx context.Context) (all []*crd, _ error) {
	names, err := h.CRDNames(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if schema.ParseGroupResource(name).Group != h.group {
			continue
		}
		// The servers' account may list any CRD, but may get only those of its files.
		found, err := h.crds.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
		if err != nil {
			return nil, fmt.Errorf("reading the CRD %s: %w", name, err)
		}
		for i := range found.Items {
			all = append(all, &found.Items[i])
		}
	}
	return all, nil
}

// revision returns the current revision of the cluster's etcd.
func (h *host) revision(ctx context.Context) (int64, error) {
	list, err := h.crds.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=none"})
	if err != nil {
		return 0, fmt.Errorf("reading the cluster's resourceVersion: %w", err)
	}
	return crdobjects.Revision(list.ResourceVersion), nil
}
