package endpoints

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	apimetrics "k8s.io/apiserver/pkg/endpoints/metrics"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// requestedDeprecatedAPIs returns the standard gauge that upgrade checks read.
// k8s.io/apiserver keeps it private, and sets it only for types that name a
// Kubernetes release, but the registry hands it to whoever registers its twin.
var requestedDeprecatedAPIs = sync.OnceValue(func() *metrics.GaugeVec {
	apimetrics.Register()
	twin := metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name:           "apiserver_requested_deprecated_apis",
		Help:           "Gauge of deprecated APIs that have been requested, broken out by API group, version, resource, subresource, and removed_release.",
		StabilityLevel: metrics.STABLE,
	}, []string{"group", "version", "resource", "subresource", "removed_release"})
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](legacyregistry.Register(twin)); ok {
		return taken.ExistingCollector.(*metrics.GaugeVec)
	}
	return twin
})
