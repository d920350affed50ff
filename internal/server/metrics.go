package server

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/util/cert"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/ops/snapshot"
)

// scrapeTimeout is how long a scrape waits for etcd.
const scrapeTimeout = 2 * time.Second

func describeGauge(name, help string, labels ...string) *metrics.Desc {
	return metrics.NewDesc("strata_"+name, help, labels, nil, metrics.ALPHA, "")
}

var (
	etcdUp            = describeGauge("etcd_up", "Whether an etcd endpoint told this server its status.", "endpoint")
	etcdSize          = describeGauge("etcd_size_bytes", "The size of an etcd member's database, which counts against its quota.", "endpoint")
	etcdQuota         = describeGauge("etcd_quota_bytes", "An etcd member's quota, which it tells since 3.6.", "endpoint")
	certificateExpiry = describeGauge("certificate_expiration_timestamp_seconds", "When a certificate of this server expires.", "certificate")
	snapshotAge       = describeGauge("snapshot_age_seconds", "The age of the last scheduled snapshot.")
	snapshotInterval  = describeGauge("snapshot_interval_seconds", "The time between scheduled snapshots.")
)

// upkeepCollector reports what runs out unless somebody looks after it. Of several
// servers in one process, the one that started last is reported.
type upkeepCollector struct {
	metrics.BaseStableCollector
	server atomic.Pointer[instance]
}

var upkeepMetrics upkeepCollector

func init() { legacyregistry.CustomMustRegister(&upkeepMetrics) }

func (s *instance) reportUpkeep(context.Context) error {
	upkeepMetrics.server.Store(s)
	s.onExit(func() { upkeepMetrics.server.CompareAndSwap(s, nil) })
	return nil
}

func (c *upkeepCollector) DescribeWithStability(out chan<- *metrics.Desc) {
	for _, desc := range []*metrics.Desc{etcdUp, etcdSize, etcdQuota, certificateExpiry, snapshotAge, snapshotInterval} {
		out <- desc
	}
}

func (c *upkeepCollector) CollectWithStability(out chan<- metrics.Metric) {
	s := c.server.Load()
	if s == nil {
		return
	}
	gauge := func(desc *metrics.Desc, value int64, labels ...string) {
		out <- metrics.NewLazyConstMetric(desc, metrics.GaugeValue, float64(value), labels...)
	}
	for name, chain := range s.certificates() {
		if parsed, err := cert.ParseCertsPEM(chain); err == nil {
			gauge(certificateExpiry, parsed[0].NotAfter.Unix(), name)
		}
	}

	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var asked sync.WaitGroup
	defer asked.Wait()
	clientOf := map[string]*clientv3.Client{}
	for _, client := range s.clients.All() {
		for _, endpoint := range client.Endpoints() {
			clientOf[endpoint] = client
		}
	}
	for endpoint, client := range clientOf {
		asked.Go(func() {
			status, err := client.Status(ctx, endpoint)
			// A user who may not ask learns nothing, not even that the member is down.
			if errors.Is(err, rpctypes.ErrPermissionDenied) {
				return
			} else if err != nil {
				gauge(etcdUp, 0, endpoint)
				return
			}
			gauge(etcdUp, 1, endpoint)
			gauge(etcdSize, status.DbSize, endpoint)
			if status.DbSizeQuota > 0 {
				gauge(etcdQuota, status.DbSizeQuota, endpoint)
			}
		})
	}
	if progress, _ := snapshot.ReadProgress(ctx, s.clients.Main, layout.Prefix(s.etcd.StorageConfig.Prefix)); progress != nil {
		gauge(snapshotAge, int64(time.Since(progress.Last).Seconds()))
		gauge(snapshotInterval, int64(progress.Every.Seconds()))
	}
}

// certificates returns those that the next connection would use, as PEM.
func (s *instance) certificates() map[string][]byte {
	chains := map[string][]byte{}
	if serving := s.config.SecureServing.Cert; serving != nil {
		chains["serving"], _ = serving.CurrentCertKeyContent()
	}
	if file := s.etcd.StorageConfig.Transport.CertFile; file != "" {
		chains["etcd-client"], _ = os.ReadFile(file)
	}
	return chains
}
