// Package references finds what names one version of a kind in a cluster, and
// would stop working if that version were no longer served.
package references

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/support/printable"
)

const requestTimeout = time.Minute

// Finder searches one cluster.
type Finder struct {
	// ServedByCRD is set if the kind's CRD serves it, and so is not one that an adoption has left behind.
	ServedByCRD bool

	catalog   *kind.Catalog
	host      string
	discovery discovery.DiscoveryInterface
	metadata  metadata.Interface
	dynamic   dynamic.Interface
	progress  func(step string, done, total int)
}

// NewFinder returns a finder that passes over the catalog's own objects.
func NewFinder(config *rest.Config, catalog *kind.Catalog, progress func(step string, done, total int)) (*Finder, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.WarningHandler = requestTimeout, rest.NoWarnings{}
	f := &Finder{catalog: catalog, host: config.Host, progress: progress}
	var errs [3]error
	f.discovery, errs[0] = discovery.NewDiscoveryClientForConfig(config)
	f.metadata, errs[1] = metadata.NewForConfig(config)
	f.dynamic, errs[2] = dynamic.NewForConfig(config)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("the credentials for the cluster at %s cannot be used: %w", config.Host, err)
	}
	return f, nil
}

// search is one call of Find.
type search struct {
	*Finder
	kind   *kind.Kind
	gvk    schema.GroupVersionKind
	moveTo string
	found  []retire.Reference
}

// Find implements retire.Cluster. What it cannot read is among what it finds.
func (f *Finder) Find(ctx context.Context, k *kind.Kind, version, moveTo string) ([]retire.Reference, error) {
	s := &search{Finder: f, kind: k, gvk: k.GroupVersion(version).WithKind(k.Name), moveTo: moveTo}
	resources, err := s.discover()
	if err != nil {
		return nil, fmt.Errorf("the cluster at %s cannot be searched (%w): check --kubeconfig", f.host, err)
	}
	for i, resource := range resources {
		f.progress("Searching the cluster", i, len(resources))
		err := s.findOwned(ctx, resource)
		if inspect := inspectors[resource.GroupResource()]; err == nil && inspect != nil {
			err = inspect(s, ctx, resource)
		}
		if ctx.Err() != nil {
			return nil, errors.New("interrupted")
		}
		// A resource that has gone since discovery holds nothing.
		if err != nil && !apierrors.IsNotFound(err) {
			s.addUnreadable(resource.GroupResource().String(), err)
		}
	}
	return s.found, nil
}

// inspectors read the resources that can name a version elsewhere than among their owners.
var inspectors = map[schema.GroupResource]func(*search, context.Context, schema.GroupVersionResource) error{
	{Group: admissionGroup, Resource: "validatingwebhookconfigurations"}:   (*search).findAdmission,
	{Group: admissionGroup, Resource: "mutatingwebhookconfigurations"}:     (*search).findAdmission,
	{Group: admissionGroup, Resource: "validatingadmissionpolicies"}:       (*search).findAdmission,
	{Group: admissionGroup, Resource: "validatingadmissionpolicybindings"}: (*search).findAdmission,
	{Group: admissionGroup, Resource: "mutatingadmissionpolicies"}:         (*search).findAdmission,
	{Group: admissionGroup, Resource: "mutatingadmissionpolicybindings"}:   (*search).findAdmission,
	{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}: (*search).findOldCRD,
	{Group: "autoscaling", Resource: "horizontalpodautoscalers"}:           (*search).findAutoscalers,
	{Group: "autoscaling.k8s.io", Resource: "verticalpodautoscalers"}:      (*search).findAutoscalers,
	{Group: "keda.sh", Resource: "scaledobjects"}:                          (*search).findAutoscalers,
	{Resource: "secrets"}:    (*search).findReleases,
	{Resource: "configmaps"}: (*search).findReleases,
}

// discover returns every resource that can be listed, but for the catalog's own:
// the caller rewrites those itself, and a server would count the list as a call.
func (s *search) discover() (resources []schema.GroupVersionResource, err error) {
	lists, err := discovery.ServerPreferredResources(s.discovery)
	if failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err); partly {
		for gv, cause := range failed {
			if !slices.Contains(s.catalog.Groups(), gv.Group) {
				s.addUnreadable(gv.String(), cause)
			}
		}
	} else if err != nil {
		return nil, err
	}
	listable, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists))
	for resource := range listable {
		if !slices.ContainsFunc(s.catalog.Kinds, func(k *kind.Kind) bool { return k.GroupResource() == resource.GroupResource() }) {
			resources = append(resources, resource)
		}
	}
	slices.SortFunc(resources, func(a, b schema.GroupVersionResource) int { return cmp.Compare(a.String(), b.String()) })
	return resources, err
}

func (s *search) addUnreadable(what string, cause error) {
	reference := retire.Reference{What: printable.String(what + " cannot be read (" + cause.Error() + ")"), Remedy: "mend that API, or try again"}
	if apierrors.IsForbidden(cause) {
		reference = retire.Reference{What: printable.String(what) + " may not be listed", Remedy: "give --kubeconfig a user who may"}
	}
	s.found = append(s.found, reference)
}

func describe(resource schema.GroupVersionResource, object metav1.Object) string {
	return printable.String(resource.GroupResource().String() + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/"))
}
