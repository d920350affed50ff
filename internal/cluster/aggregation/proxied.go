package aggregation

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// rememberedAllows bounds the memory of rememberProxiedAllows.
const rememberedAllows = 8192

// proxiedUser is one that the host's front proxy has named.
type proxiedUser struct{ user.Info }

// markProxied tells the front proxy's users from others. Its authenticator
// removes the header that names the user if, and only if, it accepts the request.
func markProxied(next authenticator.Request, proxy *authenticatorfactory.RequestHeaderConfig) authenticator.Request {
	return authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		headers := proxy.UsernameHeaders.Value()
		namesUser := func() bool {
			return slices.ContainsFunc(headers, func(name string) bool { return r.Header.Get(name) != "" })
		}
		named := namesUser()
		response, ok, err := next.AuthenticateRequest(r)
		if ok && named && !namesUser() {
			response = &authenticator.Response{Audiences: response.Audiences, User: proxiedUser{response.User}}
		}
		return response, ok, err
	})
}

// rememberProxiedAllows lets a review that allowed one object stand for the
// others in its namespace, but only for a request that the host has passed on:
// the host has authorized that very request, its name included. Any other
// question, such as a policy's or whether an apply may create, is reviewed exactly.
func rememberProxiedAllows(review authorizer.Authorizer, lifetime time.Duration) authorizer.AuthorizerFunc {
	allowed := cache.NewLRUExpireCache(rememberedAllows)
	return func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		who, proxied := a.GetUser().(proxiedUser)
		if !proxied || a.GetName() == "" || !isTheRequestItself(ctx, a) {
			return review.Authorize(ctx, a)
		}
		key := fmt.Sprintf("%q %q %q %q %q", who.GetName(), who.GetUID(), who.GetGroups(), who.GetExtra(),
			[]string{a.GetVerb(), a.GetAPIGroup(), a.GetResource(), a.GetSubresource(), a.GetNamespace()})
		if _, ok := allowed.Get(key); ok {
			return authorizer.DecisionAllow, "the cluster authorized this request before it passed it on", nil
		}
		decision, reason, err := review.Authorize(ctx, a)
		if decision == authorizer.DecisionAllow && err == nil {
			allowed.Add(key, nil, lifetime)
		}
		return decision, reason, err
	}
}

func isTheRequestItself(ctx context.Context, a authorizer.Attributes) bool {
	r, ok := request.RequestInfoFrom(ctx)
	return ok && r.IsResourceRequest && a.IsResourceRequest() && r.Verb == a.GetVerb() && r.APIGroup == a.GetAPIGroup() &&
		r.Resource == a.GetResource() && r.Subresource == a.GetSubresource() && r.Namespace == a.GetNamespace() && r.Name == a.GetName()
}
