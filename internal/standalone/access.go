package standalone

import (
	"context"
	"slices"

	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/union"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	genericapiserver "k8s.io/apiserver/pkg/server"
)

var healthPaths = []string{"/healthz", "/livez", "/readyz"}

// ApplyTo makes a server admit the folder's admin, and anyone else to the
// health endpoints alone.
func (c *Credentials) ApplyTo(config *genericapiserver.Config) {
	if config.SecureServing.Cert == nil {
		config.SecureServing.Cert = c
	}
	if c.identity.ServerName != "" {
		config.SecureServing.SNICerts = append(config.SecureServing.SNICerts, c)
	}
	config.SecureServing.ClientCA = c

	var open []apiserver.AnonymousAuthCondition
	for _, path := range healthPaths {
		open = append(open, apiserver.AnonymousAuthCondition{Path: path})
	}
	config.Authentication.Authenticator = union.NewFailOnError(
		group.NewAuthenticatedGroupAdder(x509request.NewDynamic(c.VerifyOptions, x509request.CommonNameUserConversion)),
		anonymous.NewAuthenticator(open),
	)
	config.Authorization.Authorizer = authorizer.AuthorizerFunc(authorize)
}

func authorize(_ context.Context, request authorizer.Attributes) (authorizer.Decision, string, error) {
	groups := request.GetUser().GetGroups()
	// The server's own loopback client is in the privileged group.
	if slices.Contains(groups, adminGroup) || slices.Contains(groups, user.SystemPrivilegedGroup) ||
		slices.Contains(healthPaths, request.GetPath()) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionDeny, "a standalone server admits only the group " + adminGroup, nil
}
