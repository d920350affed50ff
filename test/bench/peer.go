package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/test/cluster"
)

// serverType is the program that holds a peer's objects. The zero value is kube-apiserver.
type serverType int

const (
	// newestCRDServer is that of k8s.io/apiextensions-apiserver, at the version that Strata builds on.
	newestCRDServer serverType = iota + 1
	strataServer
)

// webhookType is the conversion webhook of a CRD.
type webhookType int

const (
	// noWebhook leaves a CRD with one version, which is the best that a CRD can do.
	noWebhook webhookType = iota
	// leanWebhook is this program's own, which does no more than it must.
	leanWebhook
	controllerRuntimeWebhook
	strataWebhook
)

// peerType is one way to serve a kind.
type peerType struct {
	name, title string
	server      serverType
	webhook     webhookType
	// goKind is Strata with Go types, not files. direct is Strata at its own port. baseline is the binary of -baseline.
	goKind, direct, baseline bool
	// only, if set, has the operations that it takes part in.
	only []string
}

const baselinePrefix = "base-"

var (
	listOperations    = []string{"cold", "list", "gzip", "label", "label-paged", "field", "field-paged", "table"}
	webhookOperations = []string{"cold", "list", "review", "reviews", "scale", "apply", "create"}

	crdPeer           = peerType{name: "crd", title: "CRD", webhook: leanWebhook}
	plainPeer         = peerType{name: "plain", title: "One-version CRD"}
	newestPeer        = peerType{name: "crd-1.37", title: "CRD on 1.37", server: newestCRDServer, webhook: leanWebhook, only: listOperations}
	newestPlainPeer   = peerType{name: "plain-1.37", title: "One-version CRD on 1.37", server: newestCRDServer, only: listOperations}
	runtimePeer       = peerType{name: "runtime-webhook", title: "CRD with controller-runtime", webhook: controllerRuntimeWebhook, only: webhookOperations}
	strataWebhookPeer = peerType{name: "strata-webhook", title: "CRD with strata webhook", webhook: strataWebhook, only: webhookOperations}

	peerTypes = []peerType{
		crdPeer, plainPeer, newestPeer, newestPlainPeer, runtimePeer, strataWebhookPeer,
		{name: "files-direct", title: "CRD kind, direct", server: strataServer, direct: true},
		{name: "files-host", title: "CRD kind, through the host", server: strataServer},
		{name: "direct", title: "Go kind, direct", server: strataServer, goKind: true, direct: true},
		{name: "host", title: "Go kind, through the host", server: strataServer, goKind: true},
	}
)

func peerNames() (names []string) {
	for _, p := range peerTypes {
		names = append(names, p.name)
	}
	return names
}

func (p peerType) needsGoTypes() bool { return p.goKind || p.webhook == controllerRuntimeWebhook }

// peer is a peerType that runs, on a control plane of its own.
type peer struct {
	peerType
	host *cluster.Host
	// extension is the conversion webhook or Strata, and crdServer the newestCRDServer. Either may be nil.
	extension, crdServer *cluster.Process
	// webhookURL is where the conversion webhook answers.
	webhookURL string
	// admin is in system:masters.
	admin *rest.Config
	// stop ends the process that holds the watch cache, and start runs it again.
	stop  func() error
	start func(context.Context) error
}

// The roles of the processes that serve a request.
const (
	etcdRole = iota
	hostRole
	crdServerRole
	extensionRole
	roles
)

func (p *peer) processes() [roles]*cluster.Process {
	return [roles]*cluster.Process{p.host.Etcd.Process, p.host.APIServer, p.crdServer, p.extension}
}

// startHost returns a peer with a bare control plane.
func startHost(ctx context.Context, s settings, of peerType) (*peer, error) {
	dir, err := os.MkdirTemp(s.dir, of.name)
	if err != nil {
		return nil, err
	}
	host, err := cluster.Start(ctx, cluster.Options{Dir: dir, EtcdArgs: []string{fmt.Sprint("--quota-backend-bytes=", 32<<30)}})
	if err != nil {
		return nil, err
	}
	return &peer{peerType: of, host: host, admin: host.Config}, nil
}

func (p peerType) strataBinary(s settings) string {
	if p.baseline {
		return s.baselineBinary
	}
	return s.binary
}

func (p *peer) installStrata(ctx context.Context, s settings) error {
	options := cluster.InstallOptions{Binary: p.strataBinary(s)}
	if !p.goKind {
		options.ManifestArgs = apiFlags(s.subject.file)
	}
	args := slices.Concat([]string{fmt.Sprint("--profiling=", s.profiles != "")}, options.ManifestArgs, s.serveArgs)
	installation, err := p.host.Install(ctx, options)
	if err != nil {
		return err
	}
	// Unlike a kill, this leaves no record of a live server.
	p.stop = func() error { return p.extension.Stop() }
	p.start = func(ctx context.Context) error {
		server, err := installation.Start(ctx, args...)
		if err != nil {
			return err
		}
		p.extension = server.Process
		if p.direct {
			p.admin, err = server.DirectConfig(ctx)
		}
		return err
	}
	return p.start(ctx)
}

// addReader returns the configuration of a user who may get the kind's objects by a role.
func (p *peer) addReader(ctx context.Context, of subject) (*rest.Config, error) {
	named, rbac := metav1.ObjectMeta{Name: "reader"}, p.host.Client.RbacV1()
	identity, err := p.host.User(named.Name)
	if err != nil {
		return nil, err
	}
	reader := rest.CopyConfig(p.admin)
	reader.CertData, reader.KeyData = identity.CertData, identity.KeyData
	if _, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: named,
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{of.crd.Spec.Group}, Resources: []string{of.crd.Spec.Names.Plural}, Verbs: []string{"get"}}},
	}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: named.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: named.Name}},
	}, metav1.CreateOptions{})
	return reader, err
}
