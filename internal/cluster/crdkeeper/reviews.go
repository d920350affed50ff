package crdkeeper

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/cluster/oldcrds"
)

// The paths of the keeper's own admission webhooks.
const (
	CRDPath  = "/strata/keep-crd"
	HoldPath = "/strata/hold"
)

// maxReviewBytes holds an object of the largest size that kube-apiserver takes, before and after a change.
const maxReviewBytes = 8 << 20

var conversionField = fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "conversion"))

// Install adds the keeper's reviews to the webhook's server.
func (k *Keeper) Install(mux *http.ServeMux) {
	mux.Handle("POST "+CRDPath, reviewer(k.reviewCRD))
	mux.Handle("POST "+HoldPath, reviewer(hold))
}

// reviewCRD gives a CRD the webhook's conversion, and takes that field from its owners. An owner
// would prune it by leaving it out, and would conflict with a server-side apply of the strategy None.
func (k *Keeper) reviewCRD(request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	var sent metav1.PartialObjectMetadata
	if err := json.Unmarshal(request.Object.Raw, &sent); err != nil || request.Resource.Resource != crdResource || k.resources[sent.Name] == nil {
		if request.Operation == admissionv1.Create {
			// The replicas that have its files take it over later.
			return &admissionv1.AdmissionResponse{Allowed: true}, nil
		}
		return nil, fmt.Errorf("this replica of %s has no files for the CRD %q: try again once its rollout is over", Name(k.Catalog.Name), request.Name)
	}
	caBundle, err := k.CABundle()
	if err != nil {
		return nil, err
	}
	ops := []oldcrds.PatchOp{oldcrds.Set("/spec/conversion", k.conversion(caBundle))}
	if kept := oldcrds.WithoutOwnersOf(sent.ManagedFields, conversionField); !reflect.DeepEqual(kept, sent.ManagedFields) {
		ops = append(ops, oldcrds.Set("/metadata/managedFields", kept))
	}
	patch, err := json.Marshal(ops)
	return &admissionv1.AdmissionResponse{Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: patch}, err
}

// hold refuses a write with the answer that client-go, and so kubectl and controllers, repeat by themselves.
// Waiting here would not help: a request keeps the conversion that its CRD had when it arrived.
func hold(request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	return &admissionv1.AdmissionResponse{Result: &metav1.Status{
		Code:    http.StatusTooManyRequests,
		Reason:  metav1.StatusReasonTooManyRequests,
		Message: fmt.Sprintf("the conversion of %s.%s is being set up, and until then this write could lose fields: try again", request.Resource.Resource, request.Resource.Group),
		Details: &metav1.StatusDetails{RetryAfterSeconds: 1},
	}}, nil
}

// reviewer is an admission webhook. An error refuses the write.
type reviewer func(*admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error)

func (answer reviewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "the body must be an AdmissionReview of at most 8 MiB", http.StatusBadRequest)
		return
	}
	response, err := answer(review.Request)
	if err != nil {
		response = &admissionv1.AdmissionResponse{Result: &metav1.Status{Code: http.StatusBadRequest, Message: err.Error()}}
	}
	response.UID = review.Request.UID
	review.Request, review.Response = nil, response
	responsewriters.WriteRawJSON(http.StatusOK, review, w)
}
