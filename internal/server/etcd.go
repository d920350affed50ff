package server

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
)

// etcdPatience is how long a starting server waits for an etcd that is starting too.
const etcdPatience = 8 * time.Second

// connectEtcd starts the embedded etcd if there is to be one, and makes sure
// that etcd answers, which k8s.io/apiserver would wait for without a word.
func (s *instance) connectEtcd(ctx context.Context) error {
	if s.embedsEtcd() {
		if err := s.startEtcd(ctx); err != nil {
			return err
		}
	}
	settings := s.etcd.StorageConfig.Transport
	config := clientv3.Config{
		Endpoints: settings.ServerList, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
	}
	var err error
	if s.given("etcd-cafile", "etcd-certfile") {
		files := transport.TLSInfo{TrustedCAFile: settings.TrustedCAFile, CertFile: settings.CertFile, KeyFile: settings.KeyFile}
		if config.TLS, err = files.ClientConfig(); err != nil {
			return fmt.Errorf("cannot load the TLS files for etcd (%w): check --etcd-cafile, --etcd-certfile and --etcd-keyfile", err)
		}
	}
	if s.etcdClient, err = clientv3.New(config); err == nil {
		s.onExit(func() { _ = s.etcdClient.Close() })
		err = s.awaitEtcd(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot reach etcd at %s (%w): start it, or correct --etcd-servers and its TLS flags", strings.Join(settings.ServerList, ","), err)
	}
	return nil
}

func (s *instance) startEtcd(ctx context.Context) error {
	etcd, err := s.folder.StartEtcd(ctx, int64(s.quota), s.log)
	if err != nil {
		return err
	}
	s.onExit(etcd.Close)
	s.background(func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-etcd.Stopped():
			s.fail(errors.New("the embedded etcd has stopped: check the data folder's disk, and start the server again"))
		}
	})
	s.etcd.StorageConfig.Transport.ServerList = []string{etcd.Endpoint()}
	return nil
}

// probeKey is read to learn whether etcd answers. It need not exist.
func (s *instance) probeKey() string { return path.Join("/", s.etcd.StorageConfig.Prefix, "health") }

func (s *instance) awaitEtcd(ctx context.Context) error {
	// Unlike the client's own calls, this one tells why a connection fails.
	kv := pb.NewKVClient(s.etcdClient.ActiveConnection())
	probe := &pb.RangeRequest{Key: []byte(s.probeKey())}
	cause := fmt.Sprint("no answer in ", etcdPatience)
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, etcdPatience, true, func(ctx context.Context) (bool, error) {
		_, err := kv.Range(ctx, probe)
		if deadline, _ := ctx.Deadline(); err != nil && time.Until(deadline) > time.Second {
			cause = status.Convert(err).Message()
		}
		return err == nil, nil
	})
	if err != nil {
		return errors.New(cause)
	}
	return nil
}
