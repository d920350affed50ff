package endpoints

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/strata/strata/internal/kind"
)

var deprecatedRequests = metrics.NewCounterVec(&metrics.CounterOpts{
	Name: "strata_deprecated_requests_total",
	Help: "Requests at a deprecated version.",
}, []string{"group", "version", "resource", "subresource"})

func init() { legacyregistry.MustRegister(deprecatedRequests) }

// deprecations holds the warning of each deprecated version. The generic
// server's own depends on the Kubernetes release and leaves out /scale.
type deprecations map[schema.GroupVersionResource]string

func newDeprecations(catalog *kind.Catalog) deprecations {
	d := deprecations{}
	for _, k := range catalog.Kinds {
		for _, v := range k.Versions {
			if v.Deprecation != "" {
				d[k.GroupResource().WithVersion(v.Name)] = v.Deprecation
			}
		}
	}
	return d
}

func (d deprecations) note(ctx context.Context, info *request.RequestInfo) {
	message, ok := d[schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}]
	if !ok {
		return
	}
	warning.AddWarning(ctx, "", message)
	audit.AddAuditAnnotation(ctx, "k8s.io/deprecated", "true")
	// Any other subresource is a client's invention, and must not become a label.
	if sub := info.Subresource; sub == "" || sub == kind.StatusSubresource || sub == kind.ScaleSubresource {
		deprecatedRequests.WithLabelValues(info.APIGroup, info.APIVersion, info.Resource, sub).Inc()
		requestedDeprecatedAPIs().WithLabelValues(info.APIGroup, info.APIVersion, info.Resource, sub, "").Set(1)
	}
}
