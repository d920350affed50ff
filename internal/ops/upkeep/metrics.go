package upkeep

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/strata/strata/internal/etcd/callers"
)

func describe(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc("strata_storage_"+name, help, append([]string{"resource"}, labels...), nil, metrics.ALPHA, "")
}

var (
	versionInfo       = describe("version_info", "The version and encryption key that this server writes.", "version", "key")
	objectsByVersion  = describe("objects", "Readable objects in etcd, by stored version.", "version")
	objectsByKey      = describe("objects_by_key", "Objects in etcd, by encryption key.", "key")
	managedObjects    = describe("managed_objects", "Objects in etcd with a field manager at a version.", "version")
	knownCallers      = describe("callers", "Clients that called a version in the last 24 hours, on any server.", "version")
	lastCall          = describe("last_call_timestamp_seconds", "When a version was last called on any server, or 0 if not in 30 days.", "version")
	openWatches       = describe("open_watches", "Watches that are open on this server.", "version")
	unreadableValues  = describe("unreadable_values", "Values in etcd that this server cannot read.")
	quarantinedValues = describe("quarantined_values", "Values in quarantine.")
	countTime         = describe("count_timestamp_seconds", "When the count of etcd behind the other gauges began.")
	migrationPending  = describe("migration_pending_objects", "Readable objects that are not at this server's storage version and key.")
	migrationRunning  = describe("migration_running", "Whether this server is migrating.")
	migrationObjects  = describe("migration_objects_total", "Objects that this server has migrated.")
	migrationFailures = describe("migration_failures_total", "Migrations by this server that failed or left objects behind.")
)

// reported belongs to the process, as the registry behind /metrics does. Of
// several servers in one process, the one that started last is reported.
var reported collector

func init() { legacyregistry.CustomMustRegister(&reported) }

type collector struct {
	metrics.BaseStableCollector

	mu        sync.Mutex
	resources []*resource
}

func (c *collector) add(r *resource) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resources = append(c.resources, r)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.resources = slices.DeleteFunc(c.resources, func(other *resource) bool { return other == r })
	}
}

func (c *collector) DescribeWithStability(out chan<- *metrics.Desc) {
	for _, desc := range []*metrics.Desc{
		versionInfo, objectsByVersion, objectsByKey, unreadableValues, quarantinedValues, countTime,
		managedObjects, knownCallers, lastCall, openWatches,
		migrationPending, migrationRunning, migrationObjects, migrationFailures,
	} {
		out <- desc
	}
}

func (c *collector) CollectWithStability(out chan<- metrics.Metric) {
	newest := map[string]*resource{}
	c.mu.Lock()
	for _, r := range c.resources {
		newest[r.Name()] = r
	}
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	for _, r := range newest {
		select {
		case <-r.census.request():
		case <-ctx.Done():
		}
		r.collect(out)
	}
}

func (r *resource) collect(out chan<- metrics.Metric) {
	gauge := func(desc *metrics.Desc, value int, labels ...string) {
		out <- metrics.NewLazyConstMetric(desc, metrics.GaugeValue, float64(value), append([]string{r.Name()}, labels...)...)
	}
	gauge(versionInfo, 1, r.Own.StorageVersion, r.Own.WriteKey.Name)
	running := 0
	if r.migrating.Load() {
		running = 1
	}
	gauge(migrationRunning, running)
	out <- metrics.NewLazyConstMetric(migrationObjects, metrics.CounterValue, float64(r.migrated.Load()), r.Name())
	out <- metrics.NewLazyConstMetric(migrationFailures, metrics.CounterValue, float64(r.failures.Load()), r.Name())
	watches := r.Calls.OpenWatches()
	for _, version := range r.Kind.VersionNames() {
		gauge(openWatches, watches[version], version)
	}

	count, takenAt := r.census.last()
	if count == nil {
		return
	}
	// Labels come from the build and its configuration, never from etcd.
	for _, version := range r.Kind.VersionNames() {
		gauge(objectsByVersion, count.StoredVersions[version], version)
		gauge(managedObjects, count.ManagerVersions[version], version)
		gauge(knownCallers, len(callers.After(count.Callers, version, time.Now().Add(-24*time.Hour))), version)
		last := 0
		if all := callers.After(count.Callers, version, time.Time{}); len(all) > 0 {
			last = int(all[0].LastSeen.Unix())
		}
		gauge(lastCall, last, version)
	}
	keys := map[string]int{}
	for _, key := range r.Keyring.Keys {
		keys[key.Name] = count.EncryptionKeys[key.Name]
	}
	for name, objects := range keys {
		gauge(objectsByKey, objects, name)
	}
	gauge(unreadableValues, len(count.Unreadable))
	gauge(quarantinedValues, len(count.Quarantined))
	gauge(migrationPending, count.Pending(r.Own.StorageVersion))
	gauge(countTime, int(takenAt.Unix()))
}
