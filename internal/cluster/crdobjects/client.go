// Package crdobjects reads and writes a cluster's custom resources as JSON, through the
// Kubernetes API, and compares what the cluster shows of them with what a kind would.
package crdobjects

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/cluster/oldcrds"
)

// CRD is the definition of the objects that a call is about.
type CRD = apiextensionsv1.CustomResourceDefinition

// Client talks to one cluster. It has no rate limit, and prints no warnings, as it reads deprecated versions on purpose.
type Client struct {
	Kubernetes kubernetes.Interface
	CRDs       apiextensions.CustomResourceDefinitionInterface
	// REST sends JSON to any path.
	REST *rest.RESTClient
	// Config and HTTP make further clients on the same connection.
	Config *rest.Config
	HTTP   *http.Client
}

// NewClient returns a client for a cluster. It sends no request.
func NewClient(config *rest.Config) (c *Client, err error) {
	c = &Client{Config: rest.CopyConfig(config)}
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	if c.HTTP, err = rest.HTTPClientFor(c.Config); err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	var kubernetesErr, restErr error
	c.Kubernetes, kubernetesErr = kubernetes.NewForConfigAndClient(c.Config, c.HTTP)
	c.REST, restErr = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(c.Config), c.HTTP)
	extensions, err := apiextensions.NewForConfigAndClient(c.Config, c.HTTP)
	if err := cmp.Or(kubernetesErr, restErr, err); err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	c.CRDs = extensions.CustomResourceDefinitions()
	return c, nil
}

// CRDNames returns the names of the cluster's CRDs. The CRDs themselves may be many and large.
func (c *Client) CRDNames(ctx context.Context) (names []string, err error) {
	var list metav1.PartialObjectMetadataList
	request := c.REST.Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").SetHeader("Accept", metadataList)
	if err := Do(ctx, request, &list); err != nil {
		return nil, fmt.Errorf("listing the cluster's CRDs: %w", err)
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}

// Discover returns the resource that this kube-apiserver lists for a CRD at a version, or nil if it lists none.
func (c *Client) Discover(ctx context.Context, crd *CRD, version string) (*metav1.APIResource, error) {
	var list metav1.APIResourceList
	if err := Do(ctx, c.REST.Get().AbsPath("apis", crd.Spec.Group, version), &list); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == crd.Spec.Names.Plural }); i >= 0 {
		return &list.APIResources[i], nil
	}
	return nil, nil
}

// Request addresses a CRD's objects at a version, or one of them if the ID has a name.
func (c *Client) Request(verb string, crd *CRD, version string, id ID) *rest.Request {
	request := c.REST.Verb(verb).AbsPath("apis", crd.Spec.Group, version).NamespaceIfScoped(id.Namespace, id.Namespace != "").Resource(crd.Spec.Names.Plural)
	if id.Name != "" {
		request = request.Name(id.Name)
	}
	return request
}

// Get returns one object. It has no JSON if the cluster lacks it.
func (c *Client) Get(ctx context.Context, crd *CRD, version string, id ID) (Object, error) {
	object := Object{ID: id}
	if err := Do(ctx, c.Request(http.MethodGet, crd, version, id), &object); !IsAbsent(err, id) {
		return object, err
	}
	return object, nil
}

// Do sends a request, and decodes the JSON of its answer unless into is nil.
func Do(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil || into == nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// IsAbsent reports whether an error says that an object does not exist. A version that is not served gives another 404.
func IsAbsent(err error, id ID) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == id.Name
}

// StorageVersion returns the version at which the cluster writes a CRD's objects.
func StorageVersion(crd *CRD) string {
	return crd.Spec.Versions[slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })].Name
}

// ReadVersion returns the version at which to read a CRD that serves any. That is the
// storage version if it is served, as it needs no conversion.
func ReadVersion(crd *CRD) string {
	served := oldcrds.ServedVersions(crd)
	if slices.Contains(served, StorageVersion(crd)) {
		return StorageVersion(crd)
	}
	return served[0]
}
