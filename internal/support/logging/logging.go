// Package logging gives Strata's own few lines a logger, and keeps the
// Kubernetes libraries to their warnings and errors unless more is asked for.
package logging

import (
	"flag"
	"io"
	"log/slog"
	"os"
	"strconv"

	"github.com/go-logr/logr"
	"google.golang.org/grpc/grpclog"
	_ "k8s.io/apiserver/pkg/storage/etcd3" // sets gRPC's logger, and must do so before init below
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

var klogFlags flag.FlagSet

// klog heeds its threshold only with this setting, which unlike the threshold
// cannot be changed once anything logs.
func init() {
	klog.InitFlags(&klogFlags)
	set("stderrthreshold", "INFO")
	set("legacy_stderr_threshold_behavior", "false")
	// gRPC warns of every attempt to connect, while etcd's client reports the outcome.
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, os.Stderr))
}

// SetVerbosity sets how much the Kubernetes libraries log, for the whole process.
func SetVerbosity(level uint8) {
	set("v", strconv.Itoa(int(level)))
	if level == 0 {
		set("stderrthreshold", "WARNING")
	} else {
		set("stderrthreshold", "INFO")
	}
}

func set(name, value string) {
	if err := klogFlags.Set(name, value); err != nil {
		panic(err)
	}
}

// New returns a logger that writes to w in the format of klog.
func New(w io.Writer) *slog.Logger {
	return slog.New(logr.ToSlogHandler(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(w)))))
}
