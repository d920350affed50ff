package aggregation

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/util/responsewriter"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/store"
)

// ServerHeader has the server's ID in its answer to /apis/GROUP/VERSION. The adopt
// command reads it to learn which server the host has reached.
const ServerHeader = "Strata-Server"

// WithAdoption answers the probes, and keeps the groups that CRDs still serve
// out of the host's /openapi/v3.
func WithAdoption(next http.Handler, gates store.AdoptionGates, server string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/openapi/v3" && anyLeft(gates) {
			serveOpenAPIIndex(next, gates, w, r)
			return
		}
		if groupVersion, ok := strings.CutPrefix(r.URL.Path, "/apis/"); ok && strings.Count(groupVersion, "/") == 1 {
			w.Header().Set(ServerHeader, server)
			// Any group's probe is answered: one that failed would block namespace deletion.
			if strings.HasPrefix(groupVersion, probePrefix) {
				responsewriters.WriteRawJSON(http.StatusOK, metav1.APIResourceList{
					TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: groupVersion, APIResources: []metav1.APIResource{},
				}, w)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func anyLeft(gates store.AdoptionGates) bool {
	for _, gate := range gates {
		if !gate.Serves() {
			return true
		}
	}
	return false
}

func serveOpenAPIIndex(next http.Handler, gates store.AdoptionGates, w http.ResponseWriter, r *http.Request) {
	r = r.Clone(r.Context())
	r.Header = http.Header{}
	whole := responsewriter.NewInMemoryResponseWriter()
	next.ServeHTTP(whole, r)
	var index handler3.OpenAPIV3Discovery
	if err := json.Unmarshal(whole.Data(), &index); err != nil {
		responsewriters.InternalError(w, r, err)
		return
	}
	maps.DeleteFunc(index.Paths, func(path string, _ handler3.OpenAPIV3DiscoveryGroupVersion) bool {
		group, _, _ := strings.Cut(strings.TrimPrefix(path, "apis/"), "/")
		return gates[group] != nil && !gates[group].Serves()
	})
	responsewriters.WriteRawJSON(http.StatusOK, index, w)
}

// ShareOpenAPIWithCRDs leaves the groups' discovery paths out of /openapi/v2.
//
// The host merges that document by keeping the paths that it lacks, as prefixes.
// A CRD has no such paths, so they would bring back all that it does have, and the
// merge would fail for the whole cluster (kubernetes/kubernetes#129499).
func ShareOpenAPIWithCRDs(config *common.Config) {
	before := config.PostProcessSpec
	config.PostProcessSpec = func(document *spec.Swagger) (*spec.Swagger, error) {
		maps.DeleteFunc(document.Paths.Paths, func(path string, _ spec.PathItem) bool {
			return path != "/apis/" && strings.HasPrefix(path, "/apis/") && strings.HasSuffix(path, "/")
		})
		if before == nil {
			return document, nil
		}
		return before(document)
	}
}
