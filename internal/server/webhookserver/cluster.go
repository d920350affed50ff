package webhookserver

import (
	"cmp"
	"context"
	"fmt"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/crdkeeper"
	"github.com/strata/strata/internal/webhook"
)

// connect reaches the cluster, if there is one, and begins to follow its CRDs.
func (s *instance) connect(ctx context.Context) error {
	if !s.hasCluster() {
		return nil
	}
	config, err := aggregation.ClientConfig(s.kubeconfig)
	if err != nil {
		return err
	}
	clock := &webhook.ClusterClock{}
	config.Wrap(clock.Follow)
	client, clientErr := kubernetes.NewForConfig(config)
	crds, crdsErr := apiextensions.NewForConfig(config)
	objects, objectsErr := dynamic.NewForConfig(config)
	if err := cmp.Or(clientErr, crdsErr, objectsErr); err != nil {
		return fmt.Errorf("the credentials for the cluster at %s cannot be used: %w", config.Host, err)
	}

	// A signal ends the wait for the first answers, but not the watches that follow.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	s.stopWatching = stopWatching
	defer context.AfterFunc(ctx, stopWatching)()
	live, err := webhook.WatchCRDs(watching, crds, s.catalog)
	if err != nil {
		return crdkeeper.WithRemedy(s.catalog, err)
	}
	s.engine = webhook.Options{LiveCRD: live.Get, Objects: objects, Clock: clock}
	if s.hasService() {
		s.keeper = &crdkeeper.Keeper{
			Catalog: s.catalog, Client: client, CRDs: crds, Live: live, Log: s.log,
			Namespace: s.service.Namespace, Service: s.service.Name, Port: s.service.Port, ShutdownDelay: s.shutdownDelay,
		}
	}
	return nil
}
