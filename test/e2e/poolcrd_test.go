//go:build e2e

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/util/cert"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
)

// addPoolCRD gives the shared cluster WorkerPool as a CRD, whose webhook has Strata's own
// converters and so keeps hidden fields in annotations. It has other names, which no other test finds.
func addPoolCRD(t *testing.T) schema.GroupKind {
	const crdGroup, crdKind = "workloads.example.com", "CRDPool"
	toStrata := strings.NewReplacer(crdGroup, group, crdKind, "WorkerPool")
	scheme := runtime.NewScheme()
	check(t, install.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	convert := func(raw []byte, to schema.GroupVersion) (runtime.Object, error) {
		view, _, err := decoder.Decode([]byte(toStrata.Replace(string(raw))), nil, nil)
		if err != nil {
			return nil, err
		}
		var hub workloads.WorkerPool
		if err := scheme.Convert(view, &hub, nil); err != nil {
			return nil, err
		}
		if view, err = scheme.ConvertToVersion(&hub, schema.GroupVersion{Group: group, Version: to.Version}); err == nil {
			view.GetObjectKind().SetGroupVersionKind(to.WithKind(crdKind))
		}
		return view, err
	}
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review apiextensionsv1.ConversionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response := &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, object := range review.Request.Objects {
			converted, err := convert(object.Raw, schema.FromAPIVersionAndKind(review.Request.DesiredAPIVersion, "").GroupVersion())
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: converted})
		}
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_ = json.NewEncoder(w).Encode(apiextensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response})
	}))
	t.Cleanup(webhook.Close)
	ca, err := cert.EncodeCertificates(webhook.Certificate())
	check(t, err)

	k := kubectl{t, shared.Kubectl(), ""}
	k.apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crdpools.%[1]s}
spec:
  group: %[1]s
  names: {kind: CRDPool, plural: crdpools}
  scope: Namespaced
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %[2]q, caBundle: %[3]s}}}
  versions:
  - {name: v1, served: true, storage: true, schema: &any {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v1alpha1, served: true, storage: false, schema: *any}`, crdGroup, webhook.URL, base64.StdEncoding.EncodeToString(ca)))
	k.run("wait", "crd/crdpools."+crdGroup, "--for=condition=Established", "--timeout=3m")
	return schema.GroupKind{Group: crdGroup, Kind: crdKind}
}
