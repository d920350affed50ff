package aggregation

import (
	"cmp"
	"net/http"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/authorization/path"
	"k8s.io/apiserver/pkg/authorization/union"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
)

// DelegateAccess makes the host decide who a caller is and what they may do.
// c must have its serving configuration.
func (h *Host) DelegateAccess(c *genericapiserver.Config) error {
	authentication, authorization := *h.options.Authentication, h.options.Authorization
	authentication.RemoteKubeConfigFile = cmp.Or(authentication.RemoteKubeConfigFile, h.options.Kubeconfig)
	if err := authentication.ApplyTo(&c.Authentication, c.SecureServing, c.OpenAPIConfig); err != nil {
		return err
	}
	openPaths, err := path.NewAuthorizer(authorization.AlwaysAllowPaths)
	if err != nil {
		return err
	}
	c.Authentication.Authenticator = requireCredentials(c.Authentication.Authenticator, openPaths)

	// The options' own ApplyTo would cap access reviews, and so requests for
	// distinct objects, at 200 a second.
	config, err := ClientConfig(cmp.Or(authorization.RemoteKubeConfigFile, h.options.Kubeconfig))
	if err != nil {
		return err
	}
	config.Timeout = authorization.ClientTimeout
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	reviews, err := authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: client.AuthorizationV1(),
		AllowCacheTTL:             authorization.AllowCacheTTL,
		DenyCacheTTL:              authorization.DenyCacheTTL,
		WebhookRetryBackoff:       authorization.WebhookRetryBackoff,
	}.New()
	if err != nil {
		return err
	}
	// With a kubeconfig of their own, reviews may go to an authority that the host has not asked.
	if proxy := c.Authentication.RequestHeaderConfig; proxy != nil && authorization.RemoteKubeConfigFile == "" {
		c.Authentication.Authenticator = markProxied(c.Authentication.Authenticator, proxy)
		reviews = rememberProxiedAllows(reviews, authorization.AllowCacheTTL)
	}
	c.Authentication.Authenticator = rememberCertificates(c.Authentication.Authenticator, c.Authentication.RequestHeaderConfig, authentication.CacheTTL)
	c.Authorization.Authorizer, err = union.New(
		union.NamedAuthorizer{AuthorizerName: "kubernetes.io/always-allow-groups", Authorizer: authorizerfactory.NewPrivilegedGroups(authorization.AlwaysAllowGroups...)},
		union.NamedAuthorizer{AuthorizerName: "kubernetes.io/always-allow-paths", Authorizer: openPaths},
		union.NamedAuthorizer{AuthorizerName: "kubernetes.io/webhook", Authorizer: reviews},
	)
	return err
}

// requireCredentials turns away a direct caller with no credentials, except on
// the open paths. The host may still pass on its own anonymous users.
func requireCredentials(next authenticator.Request, openPaths authorizer.Authorizer) authenticator.Request {
	return authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		response, ok, err := next.AuthenticateRequest(r)
		if !ok || response.User.GetName() != user.Anonymous || len(r.TLS.PeerCertificates) > 0 {
			return response, ok, err
		}
		decision, _, err := openPaths.Authorize(r.Context(), authorizer.AttributesRecord{User: response.User, Path: r.URL.Path})
		return response, decision == authorizer.DecisionAllow, err
	})
}
