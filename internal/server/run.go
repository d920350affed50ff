package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/endpoints"
	"github.com/strata/strata/internal/endpoints/watches"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/standalone"
	"github.com/strata/strata/internal/store"
	"github.com/strata/strata/internal/store/membership"
	"github.com/strata/strata/internal/support/logging"
)

// instance is one run of a server. Each step of Run fills in some of it.
type instance struct {
	*Options
	stdout io.Writer
	log    *slog.Logger
	// fail ends the run with an error.
	fail     context.CancelCauseFunc
	cleanups []func()

	folder    *embedded.Folder // nil unless usesDataDir
	clients   etcd.Clients
	etcds     map[*clientv3.Client]*store.Etcd
	member    *membership.Member
	identity  *store.IdentityGuard // nil without --service
	adoptions store.AdoptionGates
	config    *genericapiserver.RecommendedConfig
	endpoints endpoints.Config
	server    *genericapiserver.GenericAPIServer

	stalledWatches watches.Closer
}

// failure marks the cause of a run's end as an error, unlike a request to stop.
type failure struct{ error }

// Run serves until ctx is done, then drains and returns nil. The options must
// be complete, and are used up.
func Run(ctx context.Context, o *Options, stdout, stderr io.Writer) error {
	if o.given("v") {
		logging.SetVerbosity(o.verbosity)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s := &instance{Options: o, stdout: stdout, log: logging.New(stderr), fail: func(err error) { cancel(failure{err}) }}
	defer func() {
		cancel(nil)
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
	}()

	// What is most often wrong, and quickest to find out, comes first.
	for _, step := range []func(context.Context) error{
		s.openFolder,
		s.configure,
		s.listen,
		s.connectEtcd,
		s.checkPrefixNotForgotten,
		s.checkEtcdVersion,
		s.prepareEtcd,
		s.configureAccess,
		s.join,
		s.guardIdentity,
		s.configureStorage,
		s.build,
		s.reportUpkeep,
		s.serve,
	} {
		err := step(ctx)
		if failed := (failure{}); errors.As(context.Cause(ctx), &failed) {
			return failed.error
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// onExit registers a cleanup. They run after the drain, last first.
func (s *instance) onExit(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// background runs a task until the cleanups registered after it have run, and
// waits for it to end.
func (s *instance) background(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		task(ctx)
	}()
	s.onExit(func() {
		cancel()
		<-done
	})
}

// closeTimeout is how long a shutdown waits for clients that read nothing.
// Requests in flight are waited for apart from it.
const closeTimeout = 5 * time.Second

func (s *instance) build(ctx context.Context) (err error) {
	s.moveClientsAtStop(ctx)
	if s.server, err = s.config.Complete().New(s.catalog.Name, genericapiserver.NewEmptyDelegate()); err != nil {
		return err
	}
	// The stores are destroyed by a run, but a later step may fail before one.
	s.onExit(s.server.Destroy)
	s.server.ShutdownTimeout = closeTimeout
	if !s.aggregated() {
		standalone.InstallNamespaces(s.server)
	}
	s.endpoints.Admission = s.config.AdmissionControl
	return endpoints.Install(s.server, s.endpoints)
}

func (s *instance) serve(ctx context.Context) error {
	prepared := s.server.PrepareRun()
	endpoints.PublishDocuments(s.server, s.endpoints)
	s.background(func(context.Context) {
		if s.awaitReady(ctx) == nil {
			s.announce()
			<-ctx.Done()
			s.log.Info("Shutting down")
		}
	})
	return prepared.RunWithContext(ctx)
}

// awaitReady waits until the server answers /readyz as a client would see it.
func (s *instance) awaitReady(ctx context.Context) error {
	config := rest.CopyConfig(s.server.LoopbackClientConfig)
	// An idle HTTP/2 connection would hold up a shutdown for a second.
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		s.fail(err)
		return err
	}
	return wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+"/readyz", nil)
		if err != nil {
			return false, err
		}
		response, err := client.Do(request)
		if err != nil {
			return false, nil
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		return response.StatusCode == http.StatusOK, nil
	})
}
