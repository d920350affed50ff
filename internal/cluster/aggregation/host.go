package aggregation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	apimachineryversion "k8s.io/apimachinery/pkg/version"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	validatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/cluster/storerecord"
	"github.com/strata/strata/internal/kind"
)

const (
	// reachTimeout is how long a starting server waits for a first answer.
	reachTimeout = 10 * time.Second
	// requestTimeout bounds a short series of requests to the host.
	requestTimeout = 30 * time.Second
)

var oldestHost = version.MajorMinor(1, 30)

// optionalAPIs lists the parts that need an API which older hosts lack.
var optionalAPIs = []struct{ part, groupVersion, resource string }{
	{mutatingpolicy.PluginName, admissionGroup + "/v1", "mutatingadmissionpolicies"},
	{validatingpolicy.PluginName, admissionGroup + "/v1", "validatingadmissionpolicies"},
	{partFairness, flowControlGroup + "/v1", "flowschemas"},
}

// Host is the cluster behind which a server runs.
type Host struct {
	options *Options
	catalog *kind.Catalog
	config  *rest.Config
	client  kubernetes.Interface
	log     *slog.Logger
	// off holds the parts that the flags switch off or the host cannot support.
	off sets.Set[string]
}

// ClientConfig loads a kubeconfig, or the pod's credentials if path is empty.
func ClientConfig(path string) (config *rest.Config, err error) {
	if path == "" {
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("this is not a pod with a service account token (%w): give --kubeconfig", err)
		}
	} else {
		rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
		loaded, err := rules.Load()
		if err == nil {
			config, err = clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
		}
		if err != nil {
			return nil, fmt.Errorf("the kubeconfig %q cannot be used: %w", path, err)
		}
	}
	// Requests to the host are made on behalf of callers, whom both servers already limit.
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config, nil
}

// Connect reaches the host, finds out what it supports, and checks that the
// server may do all that it needs to there.
func Connect(ctx context.Context, o *Options, catalog *kind.Catalog, hasCertFile bool, log *slog.Logger) (*Host, error) {
	config, err := ClientConfig(o.Kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the credentials for the cluster at %s cannot be used: %w", config.Host, err)
	}
	h := &Host{options: o, catalog: catalog, config: config, client: client, log: log}

	absent, err := absentAPIs(ctx, client.Discovery())
	if apierrors.IsUnauthorized(err) {
		return nil, fmt.Errorf("the cluster at %s does not accept this server's credentials: renew them", config.Host)
	} else if err != nil {
		return nil, fmt.Errorf("the cluster at %s cannot be reached (%w): check that it is running and that the address is right", config.Host, err)
	}
	if err := checkRelease(ctx, client.Discovery()); err != nil {
		return nil, err
	}
	for _, part := range absent {
		if slices.Contains(o.Admission.EnablePlugins, part) {
			return nil, fmt.Errorf("the cluster does not serve the v1 API of %s: remove it from --enable-admission-plugins", part)
		}
		log.Info("The cluster lacks the v1 API of a feature, which stays off until this server restarts", "feature", part)
	}
	h.off = sets.New(absent...).Insert(o.Admission.DisablePlugins...).Insert(partProbes, partOptional)
	if !o.PriorityAndFairness {
		h.off.Insert(partFairness)
	}
	if !o.Registers() {
		h.off.Insert(partRegistration)
	}
	if err := h.checkPermissions(ctx, hasCertFile); err != nil {
		return nil, err
	}
	return h, h.checkParametersAtStart(ctx)
}

// checkRelease refuses a host that says that it is too old. One that does not report its release is accepted.
func checkRelease(ctx context.Context, client discovery.DiscoveryInterface) error {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	var info apimachineryversion.Info
	if body, err := client.RESTClient().Get().AbsPath("version").SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx); err == nil {
		_ = json.Unmarshal(body, &info)
	}
	if release, err := version.ParseGeneric(info.GitVersion); err == nil && release.LessThan(oldestHost) {
		return fmt.Errorf("the cluster runs Kubernetes %s, and this server needs %s or later, the first to serve priority and fairness at v1: upgrade the cluster", release, oldestHost)
	}
	return nil
}

// absentAPIs returns the parts whose API the host definitely lacks. Any doubt
// is an error, as it must never switch a check off.
func absentAPIs(ctx context.Context, client discovery.DiscoveryInterface) (absent []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	for _, api := range optionalAPIs {
		var list metav1.APIResourceList
		var last error
		err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			err := client.RESTClient().Get().AbsPath("apis", api.groupVersion).Do(ctx).Into(&list)
			if last == nil || ctx.Err() == nil {
				last = err
			}
			if apierrors.IsUnauthorized(err) {
				return false, err
			}
			return err == nil || apierrors.IsNotFound(err), nil
		})
		if err != nil {
			return nil, cmp.Or(last, err)
		}
		if !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == api.resource }) {
			absent = append(absent, api.part)
		}
	}
	return absent, nil
}

func (h *Host) checkPermissions(ctx context.Context, hasCertFile bool) error {
	o := h.options
	needs := clusterNeeds(h.catalog)
	if a := o.Authentication; !a.SkipInClusterLookup && !a.TolerateInClusterLookupFailure && (a.ClientCert.ClientCA == "" || a.RequestHeader.ClientCAFile == "") {
		needs = append(needs, need{partAuthentication, metav1.NamespaceSystem, rule("get list watch", "", "configmaps", "extension-apiserver-authentication")})
	}
	needs = append(needs, need{partRegistration, "", rule("get", rbacv1.GroupName, "clusterroles", ClusterRoleName(h.catalog, o.Service.Namespace))})
	needs = append(needs, need{partRegistration, o.Service.Namespace, storerecord.Rule(h.catalog.Name)})
	if !hasCertFile {
		needs = append(needs, need{partRegistration, o.Service.Namespace, certsecret.Rule(ServingSecret(h.catalog))})
	}
	// Two parts may have credentials of their own.
	byKubeconfig := map[string][]need{}
	own := map[string]string{partAuthentication: o.Authentication.RemoteKubeConfigFile, partAuthorization: o.Authorization.RemoteKubeConfigFile}
	for _, n := range needs {
		if path := cmp.Or(own[n.part], o.Kubeconfig); !h.off.Has(n.part) {
			byKubeconfig[path] = append(byKubeconfig[path], n)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var errs []error
	for path, needs := range byKubeconfig {
		client, err := NewClient(path)
		if err != nil {
			return err
		}
		missing, err := missingPermissions(ctx, client, needs)
		if err != nil {
			return fmt.Errorf("asking the cluster for this server's permissions: %w", err)
		}
		if len(missing) > 0 {
			errs = append(errs, fmt.Errorf("%s may not %s: apply the roles that '%s manifests' prints",
				cmp.Or(path, "this pod's service account"), strings.Join(missing, "; "), h.catalog.Name))
		}
	}
	return errors.Join(errs...)
}

// NewClient returns a client for the configuration that ClientConfig loads.
func NewClient(kubeconfig string) (kubernetes.Interface, error) {
	config, err := ClientConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}
