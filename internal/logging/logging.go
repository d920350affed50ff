// Package logging gives Strata's own few lines a logger, and keeps the
// Kubernetes libraries to their warnings and errors unless more is asked for.
package logging

import (
	"flag"
	"io"
	"log/slog"
	"strconv"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
)

var klogFlags flag.FlagSet

// klog heeds its threshold only with this setting, which unlike the threshold
// cannot be changed once anything logs. So far its output is unchanged.
func init() {
	klog.InitFlags(&klogFlags)
	set("stderrthreshold", "INFO")
	set("legacy_stderr_threshold_behavior", "false")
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
