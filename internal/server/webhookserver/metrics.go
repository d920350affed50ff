package webhookserver

import (
	"math"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/util/cert"

	"github.com/strata/strata/internal/cluster/crdkeeper"
)

// metrics has a registry of its own, as the process's has hundreds of series that only an API server fills.
type metrics struct {
	registry  *prometheus.Registry
	durations *prometheus.HistogramVec
}

// newMetrics takes a nil keeper if there is no Service.
func newMetrics(certificate dynamiccertificates.CertKeyContentProvider, keeper *crdkeeper.Keeper) metrics {
	m := metrics{registry: prometheus.NewRegistry(), durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "strata_webhook_request_duration_seconds",
		Help:    "The time taken to answer a review.",
		Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
	}, []string{"path", "code"})}
	expiry := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name:        "strata_certificate_expiration_timestamp_seconds",
		Help:        "When a certificate of this server expires.",
		ConstLabels: prometheus.Labels{"certificate": "serving"},
	}, func() float64 {
		chain, _ := certificate.CurrentCertKeyContent()
		parsed, err := cert.ParseCertsPEM(chain)
		if err != nil {
			return math.NaN()
		}
		return float64(parsed[0].NotAfter.Unix())
	})
	m.registry.MustRegister(m.durations, expiry, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if keeper == nil {
		return m
	}
	for _, crd := range crdkeeper.CRDNames(keeper.Catalog) {
		m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name:        "strata_webhook_crd_connected",
			Help:        "Whether the cluster has the CRD, and calls this webhook to convert and admit its objects.",
			ConstLabels: prometheus.Labels{"crd": crd},
		}, func() float64 {
			if keeper.Connected(crd) {
				return 1
			}
			return 0
		}))
	}
	return m
}

func (m metrics) measure(path string, next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerDuration(m.durations.MustCurryWith(prometheus.Labels{"path": path}), next)
}

func (m metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
