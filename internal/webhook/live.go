package webhook

import (
	"context"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/kind"
)

const firstAnswerTimeout = 30 * time.Second

// LiveCRDs follows the cluster's own copies of a catalog's CRDs, which may be newer or older than the files.
type LiveCRDs map[string]cache.SharedInformer

// WatchCRDs returns once it knows each CRD, or that the cluster lacks it, and follows them until ctx ends.
func WatchCRDs(ctx context.Context, client apiextensions.ApiextensionsV1Interface, catalog *kind.Catalog) (LiveCRDs, error) {
	live := LiveCRDs{}
	first, cancel := context.WithTimeout(ctx, firstAnswerTimeout)
	defer cancel()
	for _, k := range catalog.Kinds {
		name := k.GroupResource().String()
		// An informer would try again for ever, and return no cause.
		if _, err := client.CustomResourceDefinitions().Get(first, name, metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading the CRD %s from the cluster: %w", name, err)
		}
		live[name] = WatchOne(ctx, client.RESTClient(), "customresourcedefinitions", name, &apiextensionsv1.CustomResourceDefinition{})
	}
	for name, informer := range live {
		if !cache.WaitForCacheSync(first.Done(), informer.HasSynced) {
			return nil, fmt.Errorf("the CRD %s cannot be listed and watched: give the webhook's role both verbs for it", name)
		}
	}
	return live, nil
}

// Get returns nil if the cluster lacks the CRD. The result is shared, and stays the same until the CRD changes.
func (l LiveCRDs) Get(name string) *apiextensionsv1.CustomResourceDefinition {
	if l[name] == nil {
		return nil
	}
	item, _, _ := l[name].GetStore().GetByKey(name) // A store in memory returns no error.
	found, _ := item.(*apiextensionsv1.CustomResourceDefinition)
	return found
}

// WatchOne follows one object by its name, which is all that the webhook's role allows.
func WatchOne(ctx context.Context, client cache.Getter, resource, name string, empty runtime.Object) cache.SharedInformer {
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, name)
	informer := cache.NewSharedInformer(cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, byName), empty, 0)
	go informer.RunWithContext(ctx)
	return informer
}
