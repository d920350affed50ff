// Package webhookserver is the process of the webhook command. It serves the reviews of internal/webhook,
// health checks and metrics, and with --service it runs the keeper of its certificate and its CRDs.
package webhookserver

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/server/options"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/strata/strata/internal/cluster/aggregation"
)

// Options are the settings of one run.
type Options struct {
	flags cliflag.NamedFlagSets

	kubeconfig    string
	inCluster     bool
	service       aggregation.Service
	serviceCAFile string

	serving       *options.SecureServingOptions
	shutdownDelay time.Duration
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	o := &Options{serving: options.NewSecureServingOptions()}
	o.serving.BindAddress, o.serving.BindPort = net.IPv4(127, 0, 0, 1), 8443

	o.flags.FlagSet("API")
	fs := o.flags.FlagSet("cluster")
	fs.StringVar(&o.kubeconfig, "kubeconfig", "", "Serve the CRDs of the cluster that this kubeconfig names.")
	fs.BoolVar(&o.inCluster, "in-cluster", false, "Serve the CRDs of the cluster of this pod, as its service account.")
	fs.Var(&o.service, "service", "Keep a serving certificate for this Service, and lead each CRD's conversion and webhook configurations to it. The port is 443 by default.")
	fs.StringVar(&o.serviceCAFile, "service-ca-file", "", "With --service and --tls-cert-file: the certificates to put in each caBundle. By default, the last one in --tls-cert-file.")

	fs = o.flags.FlagSet("serving")
	fs.IPVar(&o.serving.BindAddress, "bind-address", o.serving.BindAddress, "The IP address to listen on. 0.0.0.0 and :: mean every interface.")
	fs.IntVar(&o.serving.BindPort, "secure-port", o.serving.BindPort, "The port to serve HTTPS on. 0 picks a free one.")
	fs.DurationVar(&o.shutdownDelay, "shutdown-delay-duration", 0, "How long to go on serving after SIGTERM, while /readyz fails and clients move to other replicas.")
	upstream := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.serving.AddFlags(upstream)
	upstream.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "tls-") {
			fs.AddFlag(flag)
		}
	})
	fs.Lookup("tls-cert-file").Usage = "A serving certificate, followed by its chain, to use in place of the webhook's own. It is reloaded when it changes."
	fs.Lookup("tls-cipher-suites").Usage = "The cipher suites allowed below TLS 1.3, by their IANA names and separated by commas. The default is Go's."
	return o
}

// Flags returns the flags that set the options, by group.
func (o *Options) Flags() cliflag.NamedFlagSets { return o.flags }

func (o *Options) hasCluster() bool { return o.kubeconfig != "" || o.inCluster }

func (o *Options) hasService() bool { return o.service != aggregation.Service{} }

// Validate reports what is wrong with parsed flags, without touching a file or the network.
func (o *Options) Validate() error {
	certKey := o.serving.ServerCert.CertKey
	switch {
	case o.kubeconfig != "" && o.inCluster:
		return errors.New("--kubeconfig and --in-cluster each name a cluster: give one of them")
	case o.hasService() && !o.hasCluster():
		return errors.New("--service has no effect without --kubeconfig or --in-cluster")
	case o.serviceCAFile != "" && (!o.hasService() || certKey.CertFile == ""):
		return errors.New("--service-ca-file has no effect without --service and --tls-cert-file")
	case (certKey.CertFile == "") != (certKey.KeyFile == ""):
		return errors.New("--tls-cert-file and --tls-private-key-file need each other: give both")
	case o.serving.BindPort < 0 || o.serving.BindPort > 65535:
		return fmt.Errorf("--secure-port %d is out of range: give a port up to 65535, or 0 for any free one", o.serving.BindPort)
	case o.shutdownDelay < 0:
		return errors.New("--shutdown-delay-duration cannot be negative")
	}
	return nil
}
