package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/oldcrds"
)

const pageLen = 500

type crd = apiextensionsv1.CustomResourceDefinition

// host is the cluster's side of one group.
type host struct {
	group       string
	client      kubernetes.Interface
	crds        oldcrds.Client
	apiServices apiregistration.APIServiceInterface
	// rest speaks JSON to any path, and http is the client beneath it.
	rest *rest.RESTClient
	http *http.Client
}

func connect(config *rest.Config, program, group string) (h *host, err error) {
	config = rest.CopyConfig(config)
	// Deprecated versions are read on purpose.
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	h = &host{group: group}
	if h.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	if h.client, err = kubernetes.NewForConfigAndClient(config, h.http); err != nil {
		return nil, err
	}
	if h.rest, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), h.http); err != nil {
		return nil, err
	}
	extensions, err := apiextensions.NewForConfigAndClient(config, h.http)
	if err != nil {
		return nil, err
	}
	registration, err := apiregistration.NewForConfigAndClient(config, h.http)
	if err != nil {
		return nil, err
	}
	h.crds = oldcrds.Client{CustomResourceDefinitionInterface: extensions.CustomResourceDefinitions(), Program: program}
	h.apiServices = registration.APIServices()
	return h, nil
}

// definitions returns the group's CRDs. It lists names alone, as the others may be many and large.
func (h *host) definitions(ctx context.Context) ([]*crd, error) {
	var names metav1.PartialObjectMetadataList
	body, err := h.rest.Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").SetHeader("Accept", metadataOnly).Do(ctx).Raw()
	if err == nil {
		err = json.Unmarshal(body, &names)
	}
	if err != nil {
		return nil, fmt.Errorf("listing the cluster's CRDs: %w", err)
	}
	var all []*crd
	for _, item := range names.Items {
		if schema.ParseGroupResource(item.Name).Group != h.group {
			continue
		}
		// The right to list covers a CRD that the files lack; that to get does not.
		found, err := h.crds.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + item.Name})
		if err != nil {
			return nil, fmt.Errorf("reading the CRD %s: %w", item.Name, err)
		}
		for i := range found.Items {
			all = append(all, &found.Items[i])
		}
	}
	return all, nil
}

// revision returns that of the cluster's etcd.
func (h *host) revision(ctx context.Context) (int64, error) {
	list, err := h.crds.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=none"})
	if err != nil {
		return 0, fmt.Errorf("reading the cluster's resourceVersion: %w", err)
	}
	return revisionOf(list.ResourceVersion), nil
}

func revisionOf(resourceVersion string) int64 {
	revision, _ := strconv.ParseInt(resourceVersion, 10, 64) // A CRD's are numbers.
	return revision
}

// routedElsewhere returns those APIServices of the groups that lead to a Service.
func (h *host) routedElsewhere(ctx context.Context, groups ...string) ([]apiregistrationv1.APIService, error) {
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
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.rest.Get().AbsPath("apis", gv.Group, gv.Version).URL().String(), nil)
	if err != nil {
		return "", err
	}
	response, err := h.http.Do(request)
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

// at addresses a CRD's objects at a version, or with an id one of them.
func (h *host) at(verb string, c *crd, version string, id objectID) *rest.Request {
	request := h.rest.Verb(verb).AbsPath("apis", h.group, version).NamespaceIfScoped(id.Namespace, id.Namespace != "").Resource(c.Spec.Names.Plural)
	if id.Name != "" {
		request = request.Name(id.Name)
	}
	return request
}

// send returns the body of an answer, or the error that it holds.
func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

// isAbsent tells an object that is not there from a version that is not served,
// as the raw one is not once somebody has applied the CRD.
func isAbsent(err error, id objectID) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == id.Name
}

const metadataOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

// pager lists a CRD's objects at one version and one resourceVersion.
type pager struct {
	host    *host
	crd     *crd
	version string
	// accept may be metadataOnly.
	accept string
	// resourceVersion is set by the first page, unless it is given.
	resourceVersion string

	token string
	done  bool
	total int
}

func (p *pager) next(ctx context.Context) ([]object, error) {
	request := p.host.at(http.MethodGet, p.crd, p.version, objectID{}).Param("limit", strconv.Itoa(pageLen))
	if p.accept != "" {
		request.SetHeader("Accept", p.accept)
	}
	if p.token != "" {
		request.Param("continue", p.token)
	} else if p.resourceVersion != "" {
		request.Param("resourceVersion", p.resourceVersion).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	}
	var page struct {
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []object        `json:"items"`
	}
	body, err := send(ctx, request)
	if err == nil {
		err = json.Unmarshal(body, &page)
	}
	if err != nil {
		return nil, fmt.Errorf("the cluster cannot list %s at %s: %w", p.crd.Name, p.version, err)
	}
	if p.token == "" {
		p.resourceVersion, p.total = page.Metadata.ResourceVersion, len(page.Items)
		if more := page.Metadata.RemainingItemCount; more != nil {
			p.total += int(*more)
		}
	}
	p.token, p.done = page.Metadata.Continue, page.Metadata.Continue == ""
	return page.Items, nil
}

// objectID names an object within its resource.
type objectID struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String returns [NAMESPACE/]NAME, with which an object's key in etcd ends.
func (id objectID) String() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

// object is one of the cluster's, as JSON.
type object struct {
	id       objectID
	revision int64
	json     []byte
}

func (o *object) UnmarshalJSON(data []byte) error {
	var head struct {
		Metadata struct {
			objectID
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	err := json.Unmarshal(data, &head)
	*o = object{id: head.Metadata.objectID, revision: revisionOf(head.Metadata.ResourceVersion), json: slices.Clone(data)}
	return err
}

func storageVersion(c *crd) string {
	return c.Spec.Versions[slices.IndexFunc(c.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })].Name
}

// sourceVersion is the one to copy from: the storage version, which needs no webhook, if it is served.
func sourceVersion(c *crd) string {
	served := oldcrds.ServedVersions(c)
	if slices.Contains(served, storageVersion(c)) {
		return storageVersion(c)
	}
	return served[0]
}
