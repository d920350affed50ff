// Package cluster is the harness of all tests and benchmarks that run programs.
// It builds them, starts them as processes and waits for conditions.
//
// On that it runs a real Kubernetes control plane on loopback, and servers built
// on Strata behind it. The servers are plain processes: test/pods adds nodes, and
// runs them in pods. internal/servertest runs standalone servers.
//
//	host, err := cluster.Start(ctx, cluster.Options{Dir: dir})
//	defer host.Stop()
//	install, err := host.Install(ctx, cluster.InstallOptions{Binary: path})
//	server, err := install.Start(ctx)
//	out, err := host.Kubectl().Run(ctx, "get", "workerpools")
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/strata/strata/internal/servertest/ports"
)

// Options says what Start runs.
type Options struct {
	// Dir receives all data, keys and logs. The caller removes it.
	Dir string
	// Address is where kube-apiserver listens, by default on loopback.
	Address string
	// ControllerManager adds kube-controller-manager, which garbage collection,
	// namespace deletion, quotas, autoscaling and aggregated roles need.
	ControllerManager bool
	// Extra flags for each program.
	EtcdArgs, APIServerArgs, ControllerManagerArgs []string
}

// Host is a running control plane.
type Host struct {
	Dir       string
	Etcd      *Etcd
	APIServer *Process
	// ControllerManager is nil unless Options asked for it.
	ControllerManager *Process

	// Kubeconfig, Config and Client are an administrator's, with no rate limit.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	// CA signs the host's serving certificate and its users' certificates.
	CA *Authority
	// FrontProxy is the base name of the front proxy's files, as IssueFiles
	// writes them. The host reloads them when they change.
	FrontProxy string

	apiServerArgs []string
	mu            sync.Mutex
	cleanups      []func()
}

// FrontProxyName is the name in the front proxy's client certificate.
const FrontProxyName = "front-proxy"

// The addresses of Services, and the first of them, at which pods reach kube-apiserver.
const (
	serviceRange        = "10.96.0.0/16"
	kubernetesServiceIP = "10.96.0.1"
)

// Start runs a control plane and waits until it is ready.
func Start(ctx context.Context, o Options) (*Host, error) {
	dir, err := filepath.Abs(o.Dir)
	if err != nil {
		return nil, err
	}
	o.Address = cmp.Or(o.Address, "127.0.0.1")
	h := &Host{Dir: dir, FrontProxy: filepath.Join(dir, "front-proxy")}
	if err := h.start(ctx, o); err != nil {
		h.Stop()
		return nil, err
	}
	return h, nil
}

func (h *Host) start(ctx context.Context, o Options) (err error) {
	if h.Etcd, err = StartEtcd(ctx, filepath.Join(h.Dir, "etcd"), o.EtcdArgs...); err != nil {
		return err
	}
	h.onStop(h.Etcd.Kill)
	port, err := ports.Free()
	if err != nil {
		return err
	}
	serving := filepath.Join(h.Dir, "host")
	if err := h.makeCredentials(o, serving, port); err != nil {
		return err
	}
	h.apiServerArgs = append([]string{
		"--etcd-servers=" + h.Etcd.URL,
		"--bind-address=" + o.Address,
		"--advertise-address=" + o.Address,
		"--endpoint-reconciler-type=none",
		fmt.Sprintf("--secure-port=%d", port),
		"--tls-cert-file=" + serving + ".crt",
		"--tls-private-key-file=" + serving + ".key",
		"--client-ca-file=" + serving + "-ca.crt",
		"--authorization-mode=RBAC",
		"--service-cluster-ip-range=" + serviceRange,
		"--service-account-issuer=" + h.Config.Host,
		"--service-account-key-file=" + serving + ".key",
		"--service-account-signing-key-file=" + serving + ".key",
		"--proxy-client-cert-file=" + h.FrontProxy + ".crt",
		"--proxy-client-key-file=" + h.FrontProxy + ".key",
		"--requestheader-client-ca-file=" + h.FrontProxy + "-ca.crt",
		"--requestheader-allowed-names=" + FrontProxyName,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
	}, o.APIServerArgs...)
	if err := h.StartAPIServer(ctx); err != nil {
		return err
	}
	if !o.ControllerManager {
		return nil
	}
	return h.StartControllerManager(o.ControllerManagerArgs...)
}

// StartControllerManager adds kube-controller-manager to a host that has none.
// It looks for new APIs only every 30 seconds, so starting it after them saves time.
func (h *Host) StartControllerManager(args ...string) (err error) {
	h.ControllerManager, err = h.startTool("kube-controller-manager", append([]string{
		"--kubeconfig=" + h.Kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--use-service-account-credentials",
		"--controllers=garbagecollector,namespace,resourcequota,horizontalpodautoscaling,clusterrole-aggregation,serviceaccount",
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	}, args...))
	return err
}

func (h *Host) makeCredentials(o Options, serving string, port int) (err error) {
	if h.CA, err = NewAuthority("host-ca"); err != nil {
		return err
	}
	h.CA.Addresses = append(h.CA.Addresses, net.ParseIP(o.Address), net.ParseIP(kubernetesServiceIP))
	if err := h.CA.IssueFiles(serving, "kubernetes"); err != nil {
		return err
	}
	proxyCA, err := NewAuthority("front-proxy-ca")
	if err != nil {
		return err
	}
	if err := proxyCA.IssueFiles(h.FrontProxy, FrontProxyName); err != nil {
		return err
	}
	admin, err := h.CA.Issue("admin", "system:masters")
	if err != nil {
		return err
	}
	// kube-apiserver can call kubelets with these.
	base := filepath.Join(h.Dir, "admin")
	if err := errors.Join(os.WriteFile(base+".crt", admin.Cert, 0o600), os.WriteFile(base+".key", admin.Key, 0o600)); err != nil {
		return err
	}
	h.Config = &rest.Config{
		Host:            fmt.Sprintf("https://%s:%d", o.Address, port),
		TLSClientConfig: rest.TLSClientConfig{CAData: h.CA.PEM, CertData: admin.Cert, KeyData: admin.Key},
		QPS:             -1,
	}
	if h.Client, err = kubernetes.NewForConfig(h.Config); err != nil {
		return err
	}
	h.Kubeconfig = filepath.Join(h.Dir, "admin.kubeconfig")
	return WriteKubeconfig(h.Kubeconfig, h.Config)
}

// StartAPIServer starts kube-apiserver again after a test has stopped it.
func (h *Host) StartAPIServer(ctx context.Context) (err error) {
	if h.APIServer, err = h.startTool("kube-apiserver", h.apiServerArgs); err != nil {
		return err
	}
	client, err := rest.HTTPClientFor(h.Config)
	if err != nil {
		return err
	}
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"} {
		if err := h.APIServer.WaitFor(ctx, answersOK(client, h.Config.Host+path)); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) startTool(name string, args []string) (*Process, error) {
	program, err := Tool(name)
	if err != nil {
		return nil, err
	}
	return h.StartProcess(name, program, args...)
}

// StartProcess runs a program until Stop, with a log of its own in Dir.
func (h *Host) StartProcess(name, program string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(h.Dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	if err := log.Close(); err != nil {
		return nil, err
	}
	p, err := StartProcess(log.Name(), program, args...)
	if err == nil {
		h.onStop(p.Kill)
	}
	return p, err
}

func (h *Host) onStop(cleanup func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cleanups = append(h.cleanups, cleanup)
}

// Stop kills the control plane and everything that was started through it.
func (h *Host) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, cleanup := range slices.Backward(h.cleanups) {
		cleanup()
	}
	h.cleanups = nil
}

// Kubectl returns the administrator's kubectl.
func (h *Host) Kubectl() Kubectl { return Kubectl{Kubeconfig: h.Kubeconfig} }

// User returns a configuration for the host that identifies a user by certificate.
func (h *Host) User(name string, groups ...string) (*rest.Config, error) {
	pair, err := h.CA.Issue(name, groups...)
	config := rest.CopyConfig(h.Config)
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return config, err
}

// WriteKubeconfig saves a configuration whose credentials are held in memory.
func WriteKubeconfig(path string, c *rest.Config) error {
	const name = "test"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Host, CertificateAuthorityData: c.CAData, TLSServerName: c.ServerName}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: c.CertData, ClientKeyData: c.KeyData, Token: c.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
