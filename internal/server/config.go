package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	basecompatibility "k8s.io/component-base/compatibility"

	"github.com/strata/strata/internal/endpoints"
	"github.com/strata/strata/internal/endpoints/encoding"
	"github.com/strata/strata/internal/limits"
	"github.com/strata/strata/internal/support/buildinfo"
)

// configure sets all that needs neither the network nor etcd.
func (s *instance) configure(context.Context) error {
	codecs := s.catalog.Scheme.Codecs()
	s.config = genericapiserver.NewRecommendedConfig(codecs.CodecFactory)
	config := &s.config.Config
	if err := errors.Join(s.generic.ComponentGlobalsRegistry.Set(), s.generic.ApplyTo(config)); err != nil {
		return err
	}
	build := buildinfo.Read()
	config.EffectiveVersion = buildVersion{compatibility.DefaultBuildEffectiveVersion(), s.catalog.Name, build}
	config.FeatureGate = utilfeature.DefaultFeatureGate
	config.EnableProfiling = s.profiling
	config.BuildHandlerChainFunc = s.handlerChain

	namer := openapi.NewDefinitionNamer(s.catalog.Scheme.Scheme)
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(s.catalog.OpenAPI, namer)
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(s.catalog.OpenAPI, namer)
	own := endpoints.SelfDocumented(s.catalog)
	config.OpenAPIConfig.IgnorePrefixes = append(config.OpenAPIConfig.IgnorePrefixes, own...)
	config.OpenAPIV3Config.IgnorePrefixes = append(config.OpenAPIV3Config.IgnorePrefixes, own...)
	config.OpenAPIConfig.Info.Title, config.OpenAPIConfig.Info.Version = s.catalog.Name, build.Version
	config.OpenAPIV3Config.Info.Title, config.OpenAPIV3Config.Info.Version = s.catalog.Name, build.Version

	caching := encoding.NewSerializer(codecs, s.catalog, int64(s.encodingCache))
	s.endpoints = endpoints.Config{
		Catalog:             s.catalog,
		Served:              s.runtimeConfig.serves,
		Serializer:          caching,
		LoadMetadata:        caching.LoadMetadata,
		DeferRows:           caching.DeferRows,
		MaxRequestBodyBytes: limits.MaxBodyBytes,
		MinRequestTimeout:   time.Duration(config.MinRequestTimeout) * time.Second,
	}
	if err := s.tracing.ApplyTo(nil, config); err != nil {
		return err
	}
	return s.audit.ApplyTo(config)
}

func (s *instance) handlerChain(handler http.Handler, config *genericapiserver.Config) http.Handler {
	handler = encoding.WithLargeAnswers(endpoints.WithRequestDetails(handler, s.catalog))
	handler = limits.WithBodyLimits(s.stalledWatches.Filter(handler), s.catalog, config.Serializer)
	handler = genericapiserver.DefaultBuildHandlerChain(s.withUnreadyLog(s.withCallers(handler)), config)
	return limits.WithNamedInFlightLimit(handler, config.MaxRequestsInFlight, config.MaxMutatingRequestsInFlight)
}

// buildVersion makes /version tell the build. Clients read gitVersion to learn
// what a server can do, so it starts with the Kubernetes release and has the
// binary's own version as build metadata: v1.37.2+strata.v0.3.0.
type buildVersion struct {
	basecompatibility.EffectiveVersion
	name  string
	build buildinfo.Info
}

func (v buildVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	release := "v" + v.BinaryVersion().WithPatch(0).String()
	if rest, ok := strings.CutPrefix(v.build.Kubernetes, "v0."); ok {
		release = "v1." + rest
	}
	info.GitVersion = release + "+" + strings.NewReplacer("+", ".", "_", "-").Replace(v.name+"."+v.build.Version)
	info.GitCommit, info.BuildDate, info.GitTreeState = v.build.Commit, v.build.CommitTime, ""
	if v.build.Modified {
		info.GitTreeState = "dirty"
	} else if v.build.Commit != "" {
		info.GitTreeState = "clean"
	}
	return info
}
