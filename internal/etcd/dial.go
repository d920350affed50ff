package etcd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/component-base/tracing"

	"github.com/strata/strata/internal/etcd/kine"
	"github.com/strata/strata/internal/etcd/layout"
)

// dialTimeout is how long Dial waits for an etcd that is starting too.
const dialTimeout = 8 * time.Second

// reconnect tries about once a second for as long as etcd is away. By default gRPC would pause
// for up to two minutes, and stay with an attempt whose packets are dropped for at least 20 s.
var reconnect = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
	MinConnectTimeout: 5 * time.Second,
}

// CheckServers reports what is wrong with the URLs that a flag gives for one etcd.
func CheckServers(flag string, servers []string) error {
	if len(servers) == 0 || slices.Contains(servers, "") {
		return fmt.Errorf("--%s has an empty URL: give each as https://HOST:PORT, or leave the flag out", flag)
	}
	for _, server := range servers {
		// The URL is not repeated, as it may hold a password.
		if parsed, err := url.Parse(server); strings.Contains(server, "://") && (err != nil || parsed.User != nil) {
			return fmt.Errorf("--%s has a URL that is malformed or names a user: give each as https://HOST:PORT, and log in with --etcd-certfile", flag)
		}
	}
	return nil
}

// Dial returns a client once its etcd has answered, or an error that says why it has not.
// clientv3.New alone would wait in silence. If that etcd is kine, the client is adapted to it.
func Dial(ctx context.Context, settings storagebackend.TransportConfig, prefix layout.Prefix) (*clientv3.Client, error) {
	config := clientv3.Config{
		Endpoints: settings.ServerList, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(reconnect)},
	}
	if settings.TracerProvider != nil {
		spans := otelgrpc.NewClientHandler(otelgrpc.WithTracerProvider(settings.TracerProvider), otelgrpc.WithPropagators(tracing.Propagators()))
		config.DialOptions = append(config.DialOptions, grpc.WithStatsHandler(spans))
	}
	var err error
	if settings.TrustedCAFile != "" || settings.CertFile != "" || settings.KeyFile != "" {
		files := transport.TLSInfo{TrustedCAFile: settings.TrustedCAFile, CertFile: settings.CertFile, KeyFile: settings.KeyFile}
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("cannot load the TLS files for etcd (%w): check --etcd-cafile, --etcd-certfile and --etcd-keyfile", err)
		}
	}
	client, err := clientv3.New(config)
	if err == nil {
		if err = await(ctx, client, prefix); err == nil {
			return client, nil
		}
		_ = client.Close()
	}
	return nil, fmt.Errorf("cannot reach etcd at %s (%w): start it, or correct --etcd-servers and its TLS flags", strings.Join(settings.ServerList, ","), err)
}

func await(ctx context.Context, client *clientv3.Client, prefix layout.Prefix) error {
	// Unlike the client's own calls, this one tells why a connection fails.
	kv := pb.NewKVClient(client.ActiveConnection())
	probe := &pb.RangeRequest{Key: []byte(prefix.Root() + "health")}
	var answer *pb.RangeResponse
	cause := fmt.Sprint("no answer in ", dialTimeout)
	// From then on, an error may only say that gRPC has closed a silent connection.
	timeoutsBegin := time.Now().Add(reconnect.MinConnectTimeout - time.Second)
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, dialTimeout, true, func(ctx context.Context) (_ bool, err error) {
		answer, err = kv.Range(ctx, probe)
		if err != nil && time.Now().Before(timeoutsBegin) {
			cause = status.Convert(err).Message()
		}
		return err == nil, nil
	})
	if err != nil {
		return errors.New(cause)
	}
	// A real etcd names its cluster in every answer.
	if answer.GetHeader().GetClusterId() != 0 {
		return nil
	}
	isKine, err := Retry(ctx, func(ctx context.Context) (bool, error) { return kine.Detect(ctx, client, string(probe.Key)) })
	if isKine {
		kine.Adapt(client)
	}
	return err
}
