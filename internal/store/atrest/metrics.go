package atrest

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	encodingHits = metrics.NewCounter(&metrics.CounterOpts{
		Name: "strata_encoding_cache_hits_total", Help: "Objects that were sent from the cache of encoded objects.",
	})
	encodingMisses = metrics.NewCounter(&metrics.CounterOpts{
		Name: "strata_encoding_cache_misses_total", Help: "Objects that were converted and encoded because the cache lacked them.",
	})
	encodingBytes = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "strata_encoding_cache_bytes", Help: "The size of the cache of encoded objects.",
	})
)

func init() { legacyregistry.MustRegister(encodingHits, encodingMisses, encodingBytes) }
