package aggregation

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/util/responsewriter"
	"k8s.io/kube-openapi/pkg/schemamutation"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/kind"
)

const (
	// aggregatorUser is who the host says it is when it fetches OpenAPI to merge into its own.
	aggregatorUser = "system:aggregator"

	gvkExtension = "x-kubernetes-group-version-kind"
)

// hostDefinitions lists, by package, definitions that the /openapi/v2 of every supported host has.
var hostDefinitions = map[string][]string{
	"io.k8s.api.autoscaling.v1":            {"Scale", "ScaleSpec", "ScaleStatus"},
	"io.k8s.apimachinery.pkg.api.resource": {"Quantity"},
	"io.k8s.apimachinery.pkg.runtime":      {"RawExtension"},
	"io.k8s.apimachinery.pkg.util.intstr":  {"IntOrString"},
	"io.k8s.apimachinery.pkg.apis.meta.v1": {
		"Condition", "DeleteOptions", "FieldsV1", "LabelSelector", "LabelSelectorRequirement", "ListMeta", "ManagedFieldsEntry", "MicroTime",
		"ObjectMeta", "OwnerReference", "Patch", "Preconditions", "Status", "StatusCause", "StatusDetails", "Time", "WatchEvent",
	},
}

// WithOpenAPIForHost gives the host an /openapi/v2 that it can merge. Other callers get the document as it is.
func WithOpenAPIForHost(next http.Handler, catalog *kind.Catalog) http.Handler {
	// The host asks once for each APIService, and the document never changes.
	var mu sync.Mutex
	var adapted []byte
	var etag string
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller, known := request.UserFrom(r.Context()); r.URL.Path != "/openapi/v2" || !known || caller.GetName() != aggregatorUser {
			next.ServeHTTP(w, r)
			return
		}
		body, err := func() (_ []byte, err error) {
			mu.Lock()
			defer mu.Unlock()
			if adapted == nil {
				adapted, etag, err = fetchAdapted(next, r, catalog)
			}
			w.Header().Set("Etag", etag)
			return adapted, err
		}()
		if err != nil {
			responsewriters.InternalError(w, r, err)
			return
		}
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	})
}

func fetchAdapted(next http.Handler, r *http.Request, catalog *kind.Catalog) (body []byte, etag string, err error) {
	r = r.Clone(r.Context())
	r.Method, r.Header = http.MethodGet, http.Header{"Accept": {runtime.ContentTypeJSON}}
	whole := responsewriter.NewInMemoryResponseWriter()
	next.ServeHTTP(whole, r)
	var document spec.Swagger
	if err := document.UnmarshalJSON(whole.Data()); err != nil {
		return nil, "", err
	}
	adaptForHost(&document, catalog)
	DescribeKindsAtProbes(&document, catalog)
	body, err = json.Marshal(&document)
	return body, fmt.Sprintf(`"%x"`, sha256.Sum256(body)), err
}

// adaptForHost takes out of a document what would clash with the host's.
//
// The host keeps a second copy of each definition that differs from its own, as those of another Kubernetes
// release do. Two definitions that claim one kind then make its document useless to client-go and Argo CD.
// So the kinds refer to the host's definitions where it is sure to have them, as CRDs do. Kubernetes' other
// types, such as a PodSpec in a Go kind, get names of their own and claim no kind.
func adaptForHost(document *spec.Swagger, catalog *kind.Catalog) {
	const referencePrefix = "#/definitions/"
	ownPrefix := catalog.Groups()[0] + "."
	definitions, renamed := spec.Definitions{}, map[string]bool{}
	for name, definition := range document.Definitions {
		if dot := strings.LastIndex(name, "."); dot >= 0 && slices.Contains(hostDefinitions[name[:dot]], name[dot+1:]) {
			continue
		}
		if strings.HasPrefix(name, "io.k8s.api.") || strings.HasPrefix(name, "io.k8s.apimachinery.") {
			delete(definition.Extensions, gvkExtension)
			renamed[name], name = true, ownPrefix+name
		}
		definitions[name] = definition
	}
	document.Definitions = definitions
	*document = *schemamutation.ReplaceReferences(func(reference *spec.Ref) *spec.Ref {
		if name := strings.TrimPrefix(reference.String(), referencePrefix); renamed[name] {
			return new(spec.MustCreateRef(referencePrefix + ownPrefix + name))
		}
		return reference
	}, document)
}
