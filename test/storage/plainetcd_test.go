package storage

import (
	"fmt"
	"net/url"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/strata/strata/internal/servertest"
)

// startPlainEtcd starts an etcd as an operator might, with nobody to keep it
// within its quota, and returns its URL.
func startPlainEtcd(t *testing.T, quota int64, adjust ...func(*embed.Config)) string {
	t.Helper()
	config := embed.NewConfig()
	config.Dir, config.QuotaBackendBytes, config.ListenPeerUrls = t.TempDir(), quota, nil
	config.ListenClientUrls = []url.URL{{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", servertest.FreePort(t))}}
	config.TickMs, config.ElectionMs = 40, 200
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	for _, adjust := range adjust {
		adjust(config)
	}
	config.AdvertiseClientUrls = config.ListenClientUrls
	etcd, err := embed.StartEtcd(config)
	check(t, err)
	t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()
	return config.ListenClientUrls[0].String()
}
