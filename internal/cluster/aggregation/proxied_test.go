package aggregation

import (
	"context"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestOnlyTheProxiedRequestItselfSkipsItsReview(t *testing.T) {
	ann := &user.DefaultInfo{Name: "ann", Groups: []string{"a", "b"}}
	first := authorizer.AttributesRecord{User: proxiedUser{ann}, ResourceRequest: true, Verb: "patch", APIGroup: "g", Resource: "r", Namespace: "n", Name: "first"}
	during := func(a authorizer.AttributesRecord) context.Context {
		return request.WithRequestInfo(t.Context(), &request.RequestInfo{
			IsResourceRequest: true, Verb: a.Verb, APIGroup: a.APIGroup, Resource: a.Resource, Subresource: a.Subresource, Namespace: a.Namespace, Name: a.Name})
	}
	type edit func(*authorizer.AttributesRecord)
	for name, c := range map[string]struct {
		request, question edit
		remembered        bool
	}{
		"another name":             {remembered: true},
		"at the server's own port": {request: func(a *authorizer.AttributesRecord) { a.User = ann }},
		"other groups": {request: func(a *authorizer.AttributesRecord) {
			a.User = proxiedUser{&user.DefaultInfo{Name: "ann", Groups: []string{"a b"}}}
		}},
		"another verb":        {request: func(a *authorizer.AttributesRecord) { a.Verb = "delete" }},
		"a subresource":       {request: func(a *authorizer.AttributesRecord) { a.Subresource = "status" }},
		"another namespace":   {request: func(a *authorizer.AttributesRecord) { a.Namespace = "other" }},
		"a policy's question": {question: func(a *authorizer.AttributesRecord) { a.Name = "third" }},
	} {
		t.Run(name, func(t *testing.T) {
			authorize := rememberProxiedAllows(authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
				return map[bool]authorizer.Decision{true: authorizer.DecisionAllow, false: authorizer.DecisionNoOpinion}[a.GetName() == "first"], "", nil
			}), time.Hour)
			if decision, _, _ := authorize(during(first), first); decision != authorizer.DecisionAllow {
				t.Fatal("the review's allow was not passed on")
			}
			second := first
			if second.Name = "second"; c.request != nil {
				c.request(&second)
			}
			ctx := during(second)
			if c.question != nil {
				c.question(&second)
			}
			if decision, _, _ := authorize(ctx, second); (decision == authorizer.DecisionAllow) != c.remembered {
				t.Errorf("the decision is %v", decision)
			}
		})
	}
}
