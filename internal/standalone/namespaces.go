package standalone

import (
	"net/http"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	genericapiserver "k8s.io/apiserver/pkg/server"
)

const namespacesPath = "/api/v1/namespaces"

// InstallNamespaces serves the least of the core API that kubectl needs. It asks
// for the namespace after each 404, and would blame that for a missing object;
// and it reads a file of kind List only if discovery has the core group.
func InstallNamespaces(server *genericapiserver.GenericAPIServer) {
	namespaces := metav1.APIResource{Name: "namespaces", SingularName: "namespace", ShortNames: []string{"ns"}, Kind: "Namespace", Verbs: []string{"get"}}
	manager := server.AggregatedLegacyDiscoveryGroupManager
	manager.AddGroupVersion("", apidiscoveryv2.APIVersionDiscovery{
		Version: "v1", Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent,
		Resources: []apidiscoveryv2.APIResourceDiscovery{{
			Resource: namespaces.Name, SingularResource: namespaces.SingularName, ShortNames: namespaces.ShortNames, Verbs: namespaces.Verbs,
			Scope: apidiscoveryv2.ScopeCluster, ResponseKind: &metav1.GroupVersionKind{Version: "v1", Kind: namespaces.Kind},
		}},
	})
	root := discovery.NewLegacyRootAPIHandler(discovery.DefaultAddresses{DefaultAddress: server.ExternalAddress}, server.Serializer, "/api")
	resources := discovery.APIResourceListerFunc(func() []metav1.APIResource { return []metav1.APIResource{namespaces} })

	mux := server.Handler.NonGoRestfulMux
	mux.Handle("/api", aggregated.WrapAggregatedDiscoveryToHandler(root, manager, manager))
	mux.Handle("/api/v1", discovery.NewAPIVersionHandler(server.Serializer, corev1.SchemeGroupVersion, resources))
	mux.UnlistedHandleFunc(namespacesPath, serveNamespace)
	mux.UnlistedHandlePrefix(namespacesPath+"/", http.HandlerFunc(serveNamespace))
}

func serveNamespace(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, namespacesPath), "/")
	switch {
	case strings.Contains(name, "/"):
		refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound, "a standalone server has none of the core API's resources")
	case name == "" || r.Method != http.MethodGet:
		refuse(w, http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "on a standalone server every namespace exists, and none is created, changed or listed: use any name")
	default:
		responsewriters.WriteRawJSON(http.StatusOK, &corev1.Namespace{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NamespaceStatus{Phase: corev1.NamespaceActive},
		}, w)
	}
}

func refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason, message string) {
	responsewriters.WriteRawJSON(int(code), &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	}, w)
}
