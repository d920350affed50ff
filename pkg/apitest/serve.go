package apitest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/strata/strata/internal/support/logging"
	"github.com/strata/strata/pkg/apiserver"
)

var quietLibraries = sync.OnceFunc(func() { logging.SetVerbosity(0) })

// Serve is [Start] for a server that ends with the test.
func Serve(t testing.TB, api apiserver.API, flags ...string) *rest.Config {
	t.Helper()
	config, stop, err := Start(t.Context(), api, flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
	return config
}

// Start runs the API's real server in this process, with an empty etcd of its
// own and on a free loopback port, and returns an administrator's configuration
// once it is ready. Namespaces need no creating. The flags are those of the
// serve command; with --data-dir, the objects outlast the server.
//
// ctx bounds only the start. The server runs until stop is called. The first
// call keeps klog, which the whole process shares, to warnings and errors.
func Start(ctx context.Context, api apiserver.API, flags ...string) (config *rest.Config, stop func() error, err error) {
	quietLibraries()
	scratch, err := os.MkdirTemp("", "apitest")
	if err != nil {
		return nil, nil, err
	}
	// A later flag wins over an earlier one.
	args := append([]string{"serve", "--data-dir=" + scratch, "--secure-port=0"}, flags...)
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ready, ended := make(chan struct{}), make(chan struct{})
	var outcome error
	go func() {
		defer close(ended)
		// The server's only result is the line that says that it is ready.
		outcome = apiserver.Run(running, api, args, apiserver.Options{Stdout: signalWriter(sync.OnceFunc(func() { close(ready) })), Stderr: io.Discard})
	}()
	stop = sync.OnceValue(func() error {
		cancel()
		<-ended
		return errors.Join(outcome, os.RemoveAll(scratch))
	})
	select {
	case <-ready:
		config, err = clientcmd.BuildConfigFromFlags("", filepath.Join(dataDir(args), "kubeconfig"))
	case <-ended:
		err = errors.New("the server did not start")
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		if cause := stop(); cause != nil {
			err = fmt.Errorf("%w: %w", err, cause)
		}
		return nil, nil, err
	}
	config.QPS = -1
	return config, stop, nil
}

// signalWriter calls its function on each write.
type signalWriter func()

func (signal signalWriter) Write(p []byte) (int, error) {
	signal()
	return len(p), nil
}

// dataDir returns the folder that a command line ends up with.
func dataDir(args []string) (dir string) {
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--data-dir="); ok {
			dir = value
		} else if arg == "--data-dir" && i+1 < len(args) {
			dir = args[i+1]
		}
	}
	return dir
}
