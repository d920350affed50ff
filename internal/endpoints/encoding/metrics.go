package encoding

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

var (
	hits = metrics.NewCounter(&metrics.CounterOpts{
		Name: "strata_encoding_cache_hits_total", Help: "Objects that were sent from the cache of encoded objects.",
	})
	misses = metrics.NewCounter(&metrics.CounterOpts{
		Name: "strata_encoding_cache_misses_total", Help: "Objects that were converted and encoded because the cache lacked them.",
	})
	heldBytes = metrics.NewGauge(&metrics.GaugeOpts{
		Name: "strata_encoding_cache_bytes", Help: "The size of the cache of encoded objects.",
	})
)

func init() { legacyregistry.MustRegister(hits, misses, heldBytes) }
