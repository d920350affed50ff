// Package apiserver is the front door of the library. It turns the declaration
// of an API into a whole program: the server and every command beside it.
package apiserver

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/common"

	"github.com/strata/strata/internal/cli"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/heap"
	"github.com/strata/strata/internal/support/logging"
	"github.com/strata/strata/pkg/registry"
)

// API declares everything that one binary serves.
type API struct {
	// Name is the name of the binary. It appears in help and in messages, and
	// names the default data folder, ./.NAME.
	Name string
	// AddToScheme registers the hub types and every version of them, with their
	// conversions and defaults.
	AddToScheme func(*runtime.Scheme) error
	// OpenAPI is the generated GetOpenAPIDefinitions.
	OpenAPI common.GetOpenAPIDefinitions
	// Resources lists the kinds, which may belong to several groups.
	Resources []registry.Resource
}

// Options adjusts one call of [Run]. A nil stream is the process's own.
type Options struct {
	Stdin io.Reader
	// Stdout receives results, and Stderr all else that the command says. The
	// Kubernetes libraries log through klog, which belongs to the process.
	Stdout, Stderr io.Writer
}

// Main runs the process's command line and exits: with 0 on success, 1 on a
// failure or a finding, and 2 on wrong usage. SIGINT or SIGTERM asks the command
// to finish; a second signal ends it at once.
func Main(api API) {
	logging.SetVerbosity(0)
	heap.Pace()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Report(os.Stderr, api.Name, Run(ctx, api, os.Args[1:], Options{})))
}

// Run runs one command line, given without the program's name, and returns its
// error unprinted. The serve command runs until ctx is done, and then drains and
// returns nil. Several calls may run at once in one process.
func Run(ctx context.Context, api API, args []string, options Options) error {
	declarations := make([]kind.Declaration, len(api.Resources))
	for i, resource := range api.Resources {
		declarations[i] = resource
	}
	catalog, err := kind.NewCatalog(api.Name, api.AddToScheme, api.OpenAPI, declarations)
	if err != nil {
		return err
	}
	return cli.Run(ctx, catalog, args, cli.Streams{In: options.Stdin, Out: options.Stdout, Err: options.Stderr})
}
