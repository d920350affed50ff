// Package servertest runs real servers and real etcds for tests, in the test's
// own process or as child processes. Whatever it starts ends with the test.
package servertest

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/servertest/ports"
	"github.com/strata/strata/internal/support/logging"
	"github.com/strata/strata/pkg/apiserver"
)

func init() { logging.SetVerbosity(0) }

// Server is a standalone server. It has an embedded etcd unless it is given
// --etcd-servers. The address and credentials last through restarts.
type Server struct {
	// Config has the admin's credentials and no rate limit. Copy it to change it.
	Config     *rest.Config
	Kubeconfig string
	DataDir    string

	t    testing.TB
	port string
	// launch starts one run, and returns how to ask it to stop and to wait for it.
	launch         func(args []string, stdout, stderr *Output) (stop func(), wait func() error)
	stop           func()
	wait           func() error
	stdout, stderr *Output
}

// Start runs the serve command of an API in this process, with more flags if
// given, and waits until it is ready.
func Start(t testing.TB, api apiserver.API, flags ...string) *Server {
	t.Helper()
	s := New(t, api)
	s.Restart(flags...)
	return s
}

// New returns a server of this process that has not been started yet.
func New(t testing.TB, api apiserver.API) *Server {
	s := newServer(t)
	s.SetAPI(api)
	return s
}

func newServer(t testing.TB) *Server {
	s := &Server{t: t, DataDir: t.TempDir(), port: strconv.Itoa(FreePort(t))}
	t.Cleanup(s.Stop)
	return s
}

// FreePort returns a port that no other test gets.
func FreePort(t testing.TB) int {
	t.Helper()
	port, err := ports.Free()
	if err != nil {
		t.Fatal(err)
	}
	return port
}

// SetAPI makes the next start that of another build.
func (s *Server) SetAPI(api apiserver.API) {
	s.launch = func(args []string, stdout, stderr *Output) (func(), func() error) {
		ctx, cancel := context.WithCancel(context.Background())
		return cancel, func() error {
			defer cancel()
			return apiserver.Run(ctx, api, args, apiserver.Options{Stdout: stdout, Stderr: stderr})
		}
	}
}

// Restart stops the server if it runs, and starts it with these flags alone.
func (s *Server) Restart(flags ...string) {
	s.t.Helper()
	if err := s.TryStart(flags...); err != nil {
		s.t.Fatalf("the server did not start: %v\n%s", err, s.Log())
	}
}

// TryStart is Restart for a server that may refuse to start.
func (s *Server) TryStart(flags ...string) error {
	s.t.Helper()
	s.Stop()
	ended := s.Launch(flags...)
	select {
	case <-s.stdout.firstLine:
	case <-ended:
		err := s.wait()
		s.stop = nil
		if err == nil {
			s.t.Fatalf("the server ended before it was ready, with no error:\n%s", s.Log())
		}
		return err
	case <-time.After(WaitTimeout):
		s.t.Fatalf("the server is not ready after %v:\n%s", WaitTimeout, s.Log())
	}
	s.Kubeconfig = filepath.Join(s.DataDir, "kubeconfig")
	config, err := clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	if err != nil {
		s.t.Fatal(err)
	}
	config.QPS = -1
	s.Config = config
	return nil
}

// Launch starts a stopped server without waiting for it. The channel is closed
// when it ends.
func (s *Server) Launch(flags ...string) <-chan struct{} {
	s.stdout, s.stderr = NewOutput(), NewOutput()
	stop, wait := s.launch(append([]string{"serve", "--data-dir", s.DataDir, "--secure-port", s.port}, flags...), s.stdout, s.stderr)
	s.stop, s.wait = stop, sync.OnceValue(wait)
	ended := make(chan struct{})
	go func(wait func() error) {
		defer close(ended)
		_ = wait()
	}(s.wait)
	return ended
}

// Wait returns the error of a server that is to end by itself.
func (s *Server) Wait() error {
	defer time.AfterFunc(WaitTimeout, s.stop).Stop()
	s.stop = nil
	return s.wait()
}

// Stop drains the server, and fails the test unless that ends it cleanly.
func (s *Server) Stop() {
	s.t.Helper()
	if s.stop == nil {
		return
	}
	s.stop()
	s.stop = nil
	result := make(chan error, 1)
	go func(wait func() error) { result <- wait() }(s.wait)
	select {
	case err := <-result:
		if err != nil {
			s.t.Errorf("the server ended with an error: %v\n%s", err, s.Log())
		}
	case <-time.After(WaitTimeout):
		s.t.Errorf("the server has not stopped after %v:\n%s", WaitTimeout, s.Log())
	}
}

// Log returns what the latest run has written to its standard error.
func (s *Server) Log() string { return s.stderr.String() }

// Stdout returns what the latest run has written to its standard output.
func (s *Server) Stdout() string { return s.stdout.String() }

// Etcd returns a client of the running server's embedded etcd.
func (s *Server) Etcd() *clientv3.Client {
	s.t.Helper()
	if s.stop == nil {
		s.t.Fatal("the server is stopped: use StartEtcd for an etcd that outlives it")
	}
	endpoint, detach, err := embedded.Attach(context.Background(), s.DataDir)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(detach)
	return Connect(s.t, endpoint)
}

// Run runs any other command of an API in this process.
func Run(t testing.TB, api apiserver.API, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), WaitTimeout)
	defer cancel()
	out, errOut := NewOutput(), NewOutput()
	err = apiserver.Run(ctx, api, args, apiserver.Options{Stdin: strings.NewReader(""), Stdout: out, Stderr: errOut})
	if ctx.Err() != nil {
		t.Errorf("%q has not ended after %v", args, WaitTimeout)
	}
	return out.String(), errOut.String(), err
}
