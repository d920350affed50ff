package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/test/cluster"
)

const (
	// crd has two versions and a webhook. plainCRD has one version, which is the best that a CRD can do.
	crd      = "crd"
	plainCRD = "plain"
	// These are Strata with the Go kind.
	direct  = "direct"
	viaHost = "host"
	// With one of these before its name, it serves crd's own file, or is the binary of -baseline.
	fromFiles = "files-"
	baseline  = "base-"

	readerName = "reader"
)

var peerNames = []string{crd, plainCRD, fromFiles + direct, fromFiles + viaHost, direct, viaHost}

func isCRD(name string) bool    { return name == crd || name == plainCRD }
func isDirect(name string) bool { return strings.HasSuffix(name, direct) }

// peer is one way to serve WorkerPool, on a control plane of its own.
type peer struct {
	name string
	host *cluster.Host
	// extension is the conversion webhook, or Strata. plainCRD has none.
	extension *cluster.Process
	// admin is in system:masters. reader has its rights from a role.
	admin, reader *rest.Config
	// stop ends the process that holds the watch cache, and start runs it again.
	stop  func()
	start func(context.Context) error
}

func startPeer(ctx context.Context, s settings, name string) (*peer, error) {
	dir, err := os.MkdirTemp(s.dir, name)
	if err != nil {
		return nil, err
	}
	host, err := cluster.Start(ctx, cluster.Options{Dir: dir, EtcdArgs: []string{fmt.Sprint("--quota-backend-bytes=", 32<<30)}})
	if err != nil {
		return nil, err
	}
	return &peer{name: name, host: host, admin: host.Config}, nil
}

func (p *peer) install(ctx context.Context, s settings) (err error) {
	if isCRD(p.name) {
		err = p.installCRD(ctx, s)
	} else {
		err = p.installStrata(ctx, s)
	}
	if err != nil {
		return err
	}
	return p.addReader(ctx)
}

func (p *peer) installStrata(ctx context.Context, s settings) error {
	options := cluster.InstallOptions{Binary: s.binary}
	if strings.HasPrefix(p.name, baseline) {
		options.Binary = s.baseline
	}
	if s.sample != nil {
		options.ManifestArgs = s.apiFlags()
	} else if strings.HasPrefix(p.name, fromFiles) {
		path, err := p.writeAPI()
		if err != nil {
			return err
		}
		options.ManifestArgs = []string{"--api=" + path}
	}
	args := slices.Concat([]string{fmt.Sprint("--profiling=", s.profiles != "")}, options.ManifestArgs, s.serveArgs)
	installation, err := p.host.Install(ctx, options)
	if err != nil {
		return err
	}
	p.stop = func() { p.extension.Kill() }
	p.start = func(ctx context.Context) error {
		server, err := installation.Start(ctx, args...)
		if err != nil {
			return err
		}
		p.extension = server.Process
		if isDirect(p.name) {
			p.admin, err = server.DirectConfig(ctx)
		}
		return err
	}
	return p.start(ctx)
}

func (p *peer) addReader(ctx context.Context) error {
	identity, err := p.host.User(readerName)
	if err != nil {
		return err
	}
	p.reader = rest.CopyConfig(p.admin)
	p.reader.CertData, p.reader.KeyData = identity.CertData, identity.KeyData
	named, rbac := metav1.ObjectMeta{Name: readerName}, p.host.Client.RbacV1()
	if _, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: named,
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{workloads.GroupName}, Resources: []string{"workerpools"}, Verbs: []string{"get"}}},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: readerName},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: readerName}},
	}, metav1.CreateOptions{})
	return err
}

// processes are all that serve a request, in the order of cpuTimes.
func (p *peer) processes() [3]*cluster.Process {
	return [3]*cluster.Process{p.host.Etcd.Process, p.host.APIServer, p.extension}
}
