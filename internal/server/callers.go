package server

import (
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/strata/strata/internal/etcd/callers"
)

// withCallers notes who calls each served version. It must follow authorization.
func (s *instance) withCallers(next http.Handler) http.Handler {
	recorders := map[schema.GroupVersionResource]*callers.Recorder{}
	for _, k := range s.catalog.Kinds {
		for _, version := range s.servedVersions(k) {
			recorders[k.GroupResource().WithVersion(version)] = s.member.Resource(k).Calls
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, _ := request.RequestInfoFrom(req.Context())
		recorder := recorders[schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}]
		if user, ok := request.UserFrom(req.Context()); ok && recorder != nil && info.Verb != "" {
			call := callers.Call{Version: info.APIVersion, User: user.GetName(), UserAgent: req.UserAgent(), Verb: info.Verb}
			if call.Verb == "watch" {
				defer recorder.Hold(call)()
			} else {
				recorder.Note(call)
			}
		}
		next.ServeHTTP(w, req)
	})
}
