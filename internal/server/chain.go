package server

import (
	"net/http"

	"k8s.io/apiserver/pkg/authentication/authenticator"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"github.com/strata/strata/internal/endpoints/stack"
)

// defaultChain is the usual chain of filters, with a stack reserved in both of
// its goroutines. Authentication is the first call out of the second.
func defaultChain(handler http.Handler, config *genericapiserver.Config) http.Handler {
	authenticate := config.Authentication.Authenticator
	config.Authentication.Authenticator = authenticator.RequestFunc(func(req *http.Request) (*authenticator.Response, bool, error) {
		stack.Reserve()
		return authenticate.AuthenticateRequest(req)
	})
	chain := genericapiserver.DefaultBuildHandlerChain(handler, config)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		stack.Reserve()
		chain.ServeHTTP(w, req)
	})
}
