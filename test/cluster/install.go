package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	aggregator "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/strata/strata/internal/servertest/ports"
)

// InstallOptions says what Install puts behind the host.
type InstallOptions struct {
	// Binary is the path of any server built on the library.
	Binary string
	// EtcdURL is where its servers store objects; by default in the host's etcd.
	EtcdURL string
	// EtcdPrefix is by default "/" and the name of the API's Deployment.
	EtcdPrefix string
	// Webhook installs the binary's webhook in place of its server. The caller applies the CRDs.
	Webhook bool
	// API has the paths for --api, of both the manifests and each replica.
	API []string
	// ManifestArgs are more flags for the manifests command.
	ManifestArgs []string
	// Replicated puts a balancer behind the Service, so that several servers
	// can run at once. Without it, one server listens on the Service's port.
	Replicated bool
}

// Installation is the applied output of a binary's "manifests" command.
type Installation struct {
	InstallOptions
	// Manifests is the text that was applied.
	Manifests string
	// Namespace and Name are those of the Service and the ServiceAccount.
	Namespace, Name string
	// Kubeconfig holds a token of the shipped ServiceAccount.
	Kubeconfig string
	// Port is the loopback port to which the Service leads.
	Port int

	host     *Host
	balancer *balancer
}

// Server is one replica of an Installation.
type Server struct {
	*Process
	// Address is the server's own host and port.
	Address string

	installation *Installation
}

// Install applies a binary's manifests, and points their Service at loopback.
// It starts no server.
func (h *Host) Install(ctx context.Context, o InstallOptions) (*Installation, error) {
	if o.EtcdURL == "" {
		o.EtcdURL = h.Etcd.URL
	}
	in := &Installation{InstallOptions: o, host: h}
	args := []string{"manifests", "--image=unused", "--etcd-servers=" + o.EtcdURL}
	if o.Webhook {
		args = []string{"manifests", "--image=unused", "--webhook"}
	}
	var err error
	if in.Manifests, err = Run(ctx, "", o.Binary, slices.Concat(args, o.apiArgs(), o.ManifestArgs)...); err != nil {
		return nil, err
	}
	service, err := h.Kubectl().WithStdin(in.Manifests).Run(ctx, "apply", "--filename=-",
		`--output=jsonpath={range .items[?(@.kind=="Service")]}{.metadata.namespace}/{.metadata.name}{end}`)
	if err != nil {
		return nil, err
	}
	in.Namespace, in.Name, _ = strings.Cut(service, "/")
	if in.EtcdPrefix == "" {
		in.EtcdPrefix = "/" + in.Name
	}
	if in.Kubeconfig, err = h.ServiceAccountKubeconfig(ctx, in.Namespace, in.Name); err != nil {
		return nil, err
	}
	if in.Port, err = ports.Free(); err != nil {
		return nil, err
	}
	if o.Replicated {
		if in.balancer, err = startBalancer(in.Port); err != nil {
			return nil, err
		}
		h.onStop(in.balancer.close)
	}
	return in, h.PointAtLoopback(ctx, in.Namespace, in.Name)
}

func (o InstallOptions) apiArgs() (args []string) {
	for _, path := range o.API {
		args = append(args, "--api="+path)
	}
	return args
}

// PointAtLoopback turns a Service into another name for localhost.
func (h *Host) PointAtLoopback(ctx context.Context, namespace, service string) error {
	const patch = `{"spec": {"type": "ExternalName", "externalName": "localhost"}}`
	_, err := h.Client.CoreV1().Services(namespace).Patch(ctx, service, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// ServiceAccountKubeconfig writes a kubeconfig with an account's token, and returns its path.
func (h *Host) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To[int64](24 * 60 * 60)}}
	token, err := h.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	config := rest.AnonymousClientConfig(h.Config)
	config.BearerToken = token.Status.Token
	path := filepath.Join(h.Dir, namespace+"."+name+".kubeconfig")
	return path, WriteKubeconfig(path, config)
}

// Start runs a server with extra flags, and waits until the host reaches it.
func (in *Installation) Start(ctx context.Context, args ...string) (*Server, error) {
	s, err := in.Launch(args...)
	if err != nil {
		return nil, err
	}
	if err := s.WaitReady(ctx); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// Launch runs a server with extra flags, and does not wait.
func (in *Installation) Launch(args ...string) (s *Server, err error) {
	port := in.Port
	if in.Replicated {
		if port, err = ports.Free(); err != nil {
			return nil, err
		}
	}
	s = &Server{Address: fmt.Sprintf("127.0.0.1:%d", port), installation: in}
	command := []string{"serve", "--etcd-servers=" + in.EtcdURL, "--etcd-prefix=" + in.EtcdPrefix}
	if in.Webhook {
		command = []string{"webhook"}
	}
	s.Process, err = in.host.StartProcess(in.Name, in.Binary, slices.Concat(command, in.apiArgs(), []string{
		"--kubeconfig=" + in.Kubeconfig,
		fmt.Sprintf("--service=%s/%s:%d", in.Namespace, in.Name, in.Port),
		"--bind-address=127.0.0.1",
		fmt.Sprintf("--secure-port=%d", port),
	}, args)...)
	return s, err
}

// WaitReady waits until the server passes its readiness probe, adds it to the
// Service, and waits until the host reaches every registered version, or is connected to the webhook.
func (s *Server) WaitReady(ctx context.Context) error {
	// Like a kubelet's, the probe checks no certificate and sends no credentials.
	probe := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	if err := s.WaitFor(ctx, answersOK(probe, "https://"+s.Address+"/readyz")); err != nil {
		return err
	}
	if b := s.installation.balancer; b != nil {
		b.add(s.Address)
	}
	if s.installation.Webhook {
		return s.WaitFor(ctx, s.installation.Connected)
	}
	if err := s.announce(ctx); err != nil {
		return err
	}
	return s.WaitFor(ctx, s.installation.reachable)
}

// announce changes the Service, as a ready pod changes its endpoints. That makes
// the host check the APIServices at once; after a few failures it otherwise waits 30 s.
func (s *Server) announce(ctx context.Context) error {
	in := s.installation
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"last-ready-process": "%d"}}}`, s.PID())
	_, err := in.host.Client.CoreV1().Services(in.Namespace).Patch(ctx, in.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// APIServices returns the APIServices that lead to the installation's Service.
func (in *Installation) APIServices(ctx context.Context) ([]apiregistrationv1.APIService, error) {
	client, err := aggregator.NewForConfig(in.host.Config)
	if err != nil {
		return nil, err
	}
	list, err := client.APIServices().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var ours []apiregistrationv1.APIService
	for _, item := range list.Items {
		if service := item.Spec.Service; service != nil && service.Namespace == in.Namespace && service.Name == in.Name {
			ours = append(ours, item)
		}
	}
	return ours, nil
}

func (in *Installation) reachable(ctx context.Context) error {
	services, err := in.APIServices(ctx)
	if err != nil {
		return err
	}
	if len(services) == 0 {
		return fmt.Errorf("no APIService leads to %s/%s", in.Namespace, in.Name)
	}
	for _, service := range services {
		if !helper.IsAPIServiceConditionTrue(&service, apiregistrationv1.Available) {
			return fmt.Errorf("%s is not available: %v", service.Name, service.Status.Conditions)
		}
		if err := in.host.Client.Discovery().RESTClient().Get().AbsPath("apis", service.Spec.Group, service.Spec.Version).Do(ctx).Error(); err != nil {
			return fmt.Errorf("%s: %w", service.Name, err)
		}
	}
	return nil
}

// DirectConfig returns the administrator's configuration for talking to this
// server itself rather than through the host.
func (s *Server) DirectConfig(ctx context.Context) (*rest.Config, error) {
	in := s.installation
	secret, err := in.host.Client.CoreV1().Secrets(in.Namespace).Get(ctx, in.Name+"-serving-cert", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(in.host.Config)
	config.Host = "https://" + s.Address
	config.ServerName = in.Name + "." + in.Namespace + ".svc"
	config.CAData = secret.Data[corev1.ServiceAccountRootCAKey]
	return config, nil
}
