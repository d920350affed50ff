package aggregation

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	apiregistration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/store"
)

const (
	// repairInterval is how soon an APIService that someone else changed is put
	// right. Not reacting at once keeps servers with different flags from fighting.
	repairInterval = 10 * time.Second
	retryInterval  = time.Second
)

// Registration keeps a server's APIServices in step with the live servers and
// the serving certificate.
type Registration struct {
	apiServices *apiServices
	caBundle    certsecret.CABundle
	wake        chan struct{}
	done        atomic.Bool
}

// PrepareRegistration gives c the shared serving certificate unless it has one
// from a file, and keeps it unready until the Registration has run. It must
// follow DelegateAccess.
func (h *Host) PrepareRegistration(ctx context.Context, c *genericapiserver.Config) (*Registration, error) {
	client, err := apiregistration.NewForConfig(h.config)
	if err != nil {
		return nil, err
	}
	extensions, err := apiextensions.NewForConfig(h.config)
	if err != nil {
		return nil, err
	}
	service := h.options.Service
	r := &Registration{
		apiServices: &apiServices{
			catalog: h.catalog, service: service, log: h.log, vacantSince: map[string]time.Time{},
			client: client.APIServices(), roles: h.client.RbacV1().ClusterRoles(), bindings: h.client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings(),
			crds: oldcrds.Client{CustomResourceDefinitionInterface: extensions.CustomResourceDefinitions(), Program: h.catalog.Name}, crdChecks: map[string]crdCheck{},
		},
		wake: make(chan struct{}, 1),
	}
	keeper := certsecret.Keeper{Client: h.client, Namespace: service.Namespace, Name: ServingSecret(h.catalog), DNSName: service.DNSName(), Log: h.log}
	if c.SecureServing.Cert, r.caBundle, err = keeper.ServingCertificate(ctx, c.SecureServing.Cert, h.options.ServiceCAFile); err != nil {
		return nil, err
	}
	c.SecureServing.Cert.AddListener(r)

	frontProxy := c.Authentication.RequestHeaderConfig
	c.AddReadyzChecks(healthz.NamedCheck("front-proxy-ca", func(*http.Request) error {
		if frontProxy == nil || len(frontProxy.CAContentProvider.CurrentCABundleContent()) == 0 {
			return errors.New("the cluster has published no front-proxy CA: its kube-apiserver needs --requestheader-client-ca-file")
		}
		return nil
	}), healthz.NamedCheck("apiservices", func(*http.Request) error {
		// A server that lacks a version must not get requests until its APIService is gone.
		if !r.done.Load() {
			return errors.New("the APIServices are not registered yet")
		}
		return nil
	}))
	return r, nil
}

// Enqueue asks for the APIServices to be checked.
func (r *Registration) Enqueue() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends, and removes nothing then. own is this server.
func (r *Registration) Run(ctx context.Context, live *liveservers.Registry, own liveservers.Server, gates store.AdoptionGates) {
	go live.Watch(ctx, func([]liveservers.Server) { r.Enqueue() })
	for _, gate := range gates {
		go gate.Watch(ctx, r.Enqueue)
	}
	failing := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := r.sync(ctx, live, own, gates)
		pause := retryInterval
		if err == nil {
			r.done.Store(true)
			pause = repairInterval
		} else if !failing && ctx.Err() == nil {
			r.apiServices.log.Error("Cannot update the APIServices; trying again", "err", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-time.After(pause):
		}
	}, 0)
}

// EnsureCertificate gives a server that has no Service and no certificate one that it signs itself.
func (h *Host) EnsureCertificate(c *genericapiserver.Config, address string) (err error) {
	if c.SecureServing.Cert == nil {
		c.SecureServing.Cert, err = certsecret.SelfSigned(address, h.log)
	}
	return err
}

func (r *Registration) sync(ctx context.Context, live *liveservers.Registry, own liveservers.Server, gates store.AdoptionGates) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	caBundle, err := r.caBundle()
	if err != nil {
		return err
	}
	return r.apiServices.sync(ctx, live, own, gates, caBundle)
}
