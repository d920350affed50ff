// Package aggregation runs a server behind a Kubernetes cluster, its host. The
// host decides who a caller is, what they may do and which objects are admitted,
// and the server keeps its own APIServices and serving certificate there.
package aggregation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	cliflag "k8s.io/component-base/cli/flag"
)

// Options are the settings of aggregated mode.
type Options struct {
	Kubeconfig string
	InCluster  bool
	// Service is the zero value unless the server registers itself.
	Service       Service
	ServiceCAFile string

	Authentication      *genericoptions.DelegatingAuthenticationOptions
	Authorization       *genericoptions.DelegatingAuthorizationOptions
	Admission           *genericoptions.AdmissionOptions
	PriorityAndFairness bool
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	admission := genericoptions.NewAdmissionOptions()
	resourcequota.Register(admission.Plugins)
	// Quota goes last, so that it never charges for an object that another plugin refuses.
	admission.RecommendedPluginOrder = append(admission.RecommendedPluginOrder, resourcequota.PluginName)
	return &Options{
		Authentication:      genericoptions.NewDelegatingAuthenticationOptions(),
		Authorization:       genericoptions.NewDelegatingAuthorizationOptions(),
		Admission:           admission,
		PriorityAndFairness: true,
	}
}

// AddFlags adds the groups of flags that set the options.
func (o *Options) AddFlags(groups *cliflag.NamedFlagSets) {
	fs := groups.FlagSet("aggregated mode")
	fs.StringVar(&o.Kubeconfig, "kubeconfig", o.Kubeconfig,
		"Run behind the cluster that this kubeconfig names, which then supplies authentication, authorization, admission and fairness.")
	fs.BoolVar(&o.InCluster, "in-cluster", o.InCluster,
		"Run behind the cluster of this pod, as its service account.")
	fs.Var(&o.Service, "service",
		"Keep a serving certificate for this Service, and an APIService that leads to it for each version that every live server serves. The port is 443 by default.")
	fs.StringVar(&o.ServiceCAFile, "service-ca-file", o.ServiceCAFile,
		"With --service and --tls-cert-file: the certificates to put in the APIServices' caBundle. By default, the last one in --tls-cert-file.")
	fs.BoolVar(&o.PriorityAndFairness, "enable-priority-and-fairness", o.PriorityAndFairness,
		"Queue requests by the cluster's FlowSchemas and priority levels.")
	o.Authentication.AddFlags(groups.FlagSet("delegated authentication"))
	o.Authorization.AddFlags(groups.FlagSet("delegated authorization"))
	o.Admission.AddFlags(groups.FlagSet("admission"))
}

// Enabled reports whether the server is to run behind a host.
func (o *Options) Enabled() bool { return o.Kubeconfig != "" || o.InCluster }

// Registers reports whether the server keeps its own APIServices.
func (o *Options) Registers() bool { return o.Service != Service{} }

// Validate reports options that contradict each other.
func (o *Options) Validate() error {
	if o.Kubeconfig != "" && o.InCluster {
		return errors.New("--kubeconfig and --in-cluster each name a cluster: give one of them")
	}
	return utilerrors.NewAggregate(slices.Concat(o.Authentication.Validate(), o.Authorization.Validate(), o.Admission.Validate()))
}

// Service names the Service through which the host reaches the servers.
type Service struct {
	Namespace, Name string
	Port            int32
}

// Set parses NAMESPACE/NAME[:PORT].
func (s *Service) Set(text string) error {
	names, portText, hasPort := strings.Cut(text, ":")
	namespace, name, _ := strings.Cut(names, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Label(name)) > 0 {
		return errors.New("write it as NAMESPACE/NAME[:PORT], where both names are DNS labels")
	}
	port := uint64(443)
	if hasPort {
		var err error
		if port, err = strconv.ParseUint(portText, 10, 16); err != nil || port == 0 {
			return errors.New("the port must be a number from 1 to 65535")
		}
	}
	*s = Service{Namespace: namespace, Name: name, Port: int32(port)}
	return nil
}

func (s *Service) String() string {
	if *s == (Service{}) {
		return ""
	}
	return fmt.Sprintf("%s/%s:%d", s.Namespace, s.Name, s.Port)
}

// Type names the flag's value in help.
func (*Service) Type() string { return "NAMESPACE/NAME[:PORT]" }

// DNSName is the name that the host expects in the serving certificate.
func (s *Service) DNSName() string { return s.Name + "." + s.Namespace + ".svc" }
