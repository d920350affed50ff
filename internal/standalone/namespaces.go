package standalone

import (
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	genericapiserver "k8s.io/apiserver/pkg/server"
)

const namespacesPath = "/api/v1/namespaces"

// InstallNamespaces answers that every namespace exists. kubectl asks after
// each 404, and would otherwise blame the namespace for a missing object.
func InstallNamespaces(server *genericapiserver.GenericAPIServer) {
	server.Handler.NonGoRestfulMux.UnlistedHandleFunc(namespacesPath, serveNamespace)
	server.Handler.NonGoRestfulMux.UnlistedHandlePrefix(namespacesPath+"/", http.HandlerFunc(serveNamespace))
}

func serveNamespace(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, namespacesPath), "/")
	switch {
	case strings.Contains(name, "/"):
		refuse(w, http.StatusNotFound, metav1.StatusReasonNotFound, "a standalone server has none of the core API's resources")
	case name == "" || r.Method != http.MethodGet:
		refuse(w, http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "namespaces need no creating on a standalone server: use any name")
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
