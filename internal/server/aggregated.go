package server

import (
	"context"
	"net/http"

	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
)

// configureAggregated puts the server behind a cluster.
func (s *instance) configureAggregated(ctx context.Context) error {
	config := &s.config.Config
	host, err := aggregation.Connect(ctx, s.cluster, s.catalog, config.SecureServing.Cert != nil, s.log)
	if err != nil {
		return err
	}
	if err := host.DelegateAccess(config); err != nil {
		return err
	}
	if err := host.DelegatePolicy(config); err != nil {
		return err
	}
	aggregation.ShareOpenAPIWithCRDs(config.OpenAPIConfig)
	chain := config.BuildHandlerChainFunc
	config.BuildHandlerChainFunc = func(handler http.Handler, config *genericapiserver.Config) http.Handler {
		handler = aggregation.WithOpenAPIForHost(handler, s.catalog)
		handler = aggregation.WithAdoption(handler, s.adoptions, s.member.Record.ID)
		handler = aggregation.WithCRDReviews(handler, s.catalog, s.adoptions, s.member.Record)
		return chain(host.WithParameterCheck(handler), config)
	}
	if !s.cluster.Registers() {
		return host.EnsureCertificate(config, s.localHost())
	}
	registration, err := host.PrepareRegistration(ctx, config)
	if err != nil {
		return err
	}
	live := liveservers.New(s.clients.Main, layout.Prefix(s.etcd.StorageConfig.Prefix), s.catalog.Groups())
	return config.AddPostStartHook("register-apiservices", func(ctx genericapiserver.PostStartHookContext) error {
		go registration.Run(ctx, live, s.member.Record, s.adoptions)
		return nil
	})
}

func (o *Options) clusterPrerequisites() []prerequisite {
	authentication := o.cluster.Authentication
	return []prerequisite{
		{[]string{"kubeconfig"}, o.cluster.Kubeconfig != "", "when it is empty: name a file"},
		{
			[]string{"service*", "authentication-*", "authorization-*", "requestheader-*", "client-ca-file", "admission-*",
				"enable-admission-plugins", "disable-admission-plugins", "enable-priority-and-fairness"},
			o.aggregated(), "without --kubeconfig or --in-cluster",
		},
		{[]string{"service-ca-file"}, o.cluster.Registers() && o.given("tls-cert-file"), "without --service and --tls-cert-file"},
		{[]string{"requestheader-*"}, authentication.RequestHeader.ClientCAFile != "", "without --requestheader-client-ca-file"},
		{[]string{"authentication-tolerate-lookup-failure"}, !authentication.SkipInClusterLookup, "with --authentication-skip-lookup"},
	}
}
