package webhookserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"

	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/cluster/crdkeeper"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/logging"
	"github.com/strata/strata/internal/webhook"
)

// drainTimeout is how long a shutdown waits for reviews in flight. kube-apiserver waits no longer for one.
const drainTimeout = 30 * time.Second

// instance is one run of the webhook. Each step of Run fills in some of it.
type instance struct {
	*Options
	catalog *kind.Catalog
	log     *slog.Logger

	server *genericapiserver.SecureServingInfo
	// engine is empty without a cluster, and keeper is nil without a Service.
	engine webhook.Options
	keeper *crdkeeper.Keeper
	// stopWatching ends the watches of the CRDs, which the last review still needs.
	stopWatching context.CancelFunc
}

// Run serves until ctx is done, then drains and returns nil. The options must be valid, and are used up.
func Run(ctx context.Context, o *Options, catalog *kind.Catalog, stderr io.Writer) error {
	s := &instance{Options: o, catalog: catalog, log: logging.New(stderr), stopWatching: func() {}}
	address := net.JoinHostPort(o.serving.BindAddress.String(), strconv.Itoa(o.serving.BindPort))
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen on %s (%w): choose another --bind-address or --secure-port", address, errors.Unwrap(err))
	}
	defer func() {
		_ = listener.Close()
		s.stopWatching()
	}()
	o.serving.Listener = listener
	if err := o.serving.ApplyTo(&s.server); err != nil {
		return fmt.Errorf("cannot set up TLS (%w): check the --tls-* flags", err)
	}
	for _, step := range []func(context.Context) error{s.connect, s.ensureCertificate, s.serve} {
		if err := step(ctx); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *instance) ensureCertificate(ctx context.Context) (err error) {
	if s.keeper != nil {
		secret := certsecret.Keeper{Client: s.keeper.Client, Namespace: s.service.Namespace, Name: crdkeeper.ServingSecret(s.catalog.Name), DNSName: s.service.DNSName(), Log: s.log}
		s.server.Cert, s.keeper.CABundle, err = secret.ServingCertificate(ctx, s.server.Cert, s.serviceCAFile)
	} else if s.server.Cert == nil {
		s.server.Cert, err = certsecret.SelfSigned(s.serving.BindAddress.String(), s.log)
	}
	return err
}

func (s *instance) serve(ctx context.Context) error {
	reviews, err := webhook.New(s.catalog.Kinds, s.engine)
	if err != nil {
		return err
	}
	mux, metrics := http.NewServeMux(), newMetrics(s.server.Cert, s.keeper)
	for _, path := range []string{webhook.ConvertPath, webhook.MutatePath, webhook.ValidatePath} {
		mux.Handle(path, metrics.measure(path, reviews))
	}
	mux.Handle("GET /metrics", metrics.handler())

	// The keeper stops as soon as ctx is done, so that a pod that is being replaced or uninstalled writes nothing more.
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	readiness := []healthz.HealthChecker{healthz.NamedCheck("shutdown", func(*http.Request) error { return ctx.Err() })}
	if s.keeper != nil {
		s.keeper.Start(ctx, &running)
		s.keeper.Install(mux)
		s.server.Cert.AddListener(s.keeper)
		readiness = append(readiness, healthz.NamedCheck("webhook-configurations", func(*http.Request) error { return s.keeper.Ready() }))
	}
	healthz.InstallHandler(mux)
	healthz.InstallLivezHandler(mux)
	healthz.InstallReadyzHandler(mux, readiness...)

	stop := make(chan struct{})
	drained, _, err := s.server.Serve(closingConnectionsAfter(ctx, mux), drainTimeout, stop)
	if err != nil {
		close(stop)
		return err
	}
	s.log.Info("Serving", "url", "https://"+s.server.Listener.Addr().String(), "crds", crdkeeper.CRDNames(s.catalog))
	<-ctx.Done()
	s.log.Info("Shutting down")
	time.Sleep(s.shutdownDelay)
	close(stop)
	<-drained
	return nil
}

// closingConnectionsAfter ends each connection with its next answer once ctx is done. kube-apiserver keeps
// connections open, and a review that it sends on one at the moment when the server closes it would fail.
func closingConnectionsAfter(ctx context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
