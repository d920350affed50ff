package oldcrds

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// ReviewedAnnotation holds the generation of a CRD whose change the servers last accepted.
// The shipped policy asks for it, so that no change passes while they cannot be asked.
const ReviewedAnnotation = "strata.dev/reviewed-generation"

// Reviewer is the mutating admission webhook for the CRD of one kind that a program serves.
type Reviewer struct {
	Program string
	Kind    *kind.Kind
	// Served names the versions at which the program serves the kind.
	Served []string
	// Moving is set while the group is between its CRDs and the program.
	Moving bool
}

// Review lets a chart apply the CRD again, and leaves it unserved. It refuses a change that would have no effect.
func (r Reviewer) Review(request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	refuse := func(format string, args ...any) (*admissionv1.AdmissionResponse, error) {
		response.Allowed = false
		response.Result = &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: fmt.Sprintf(format, args...)}
		return response, nil
	}
	old, err := decode(request.OldObject.Raw)
	if err != nil {
		return nil, err
	}
	updated, err := decode(request.Object.Raw)
	if err != nil {
		return nil, err
	}
	name := r.Kind.GroupResource().String()
	switch {
	case old != nil && updated != nil && equality.Semantic.DeepEqual(old.Spec, updated.Spec):
		return response, nil
	case r.Moving || (old != nil && HasRawVersion(old)):
		return refuse("%s is moving between its CRDs and %s: retry in a few seconds. If this lasts, run '%[2]s adopt %[1]s' to finish, or '%[2]s adopt %[1]s --undo' to go back", r.Kind.Group, r.Program)
	case updated == nil:
		response.Warnings = []string{fmt.Sprintf("%s serves %s, so its objects stay. Tools that read this CRD stop working, and an undo of the adoption would give the objects new UIDs", r.Program, name)}
		return response, nil
	}

	if paths := append(changesWithoutEffect(r.Kind, old, updated), r.wronglyServed(updated)...); len(paths) > 0 {
		source := "its own files"
		remedy := "Give its servers the new CRD first, with '" + r.Program + " manifests --api'"
		if r.Kind.CRD == nil {
			source, remedy = "its Go types", "Upgrade its servers first"
		}
		return refuse("%s serves %s from %s, so this CRD would have no effect where it differs from them: %s. %s, and then apply this again",
			r.Program, name, source, printable.String(printable.FirstFew(paths)), remedy)
	}
	// Only those who have seen the APIServices can tell that it is safe to stop serving.
	if old != nil && len(ServedVersions(old)) > 0 {
		return response, nil
	}
	ops := append(serve(updated, nil), disownVersions(updated)...)
	for i := range updated.Spec.Versions {
		updated.Spec.Versions[i].Served = false
	}
	if old == nil || !equality.Semantic.DeepEqual(old.Spec.Versions, updated.Spec.Versions) {
		ops = append(ops, markReviewed(old, updated))
		response.Warnings = []string{fmt.Sprintf("%s serves %s by its own definition, and this CRD is kept with served: false", r.Program, name)}
	}
	if len(ops) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(ops)
	}
	return response, err
}

func decode(raw []byte) (c *crd, err error) {
	if len(raw) > 0 {
		err = json.Unmarshal(raw, &c)
	}
	return c, err
}

// wronglyServed names the versions that a CRD switches on or off otherwise than the
// program does. One that serves nothing makes no such claim.
func (r Reviewer) wronglyServed(c *crd) (paths []string) {
	for _, v := range c.Spec.Versions {
		if len(ServedVersions(c)) > 0 && v.Served != slices.Contains(r.Served, v.Name) {
			paths = append(paths, "versions."+v.Name+".served")
		}
	}
	return paths
}

func markReviewed(old, updated *crd) PatchOp {
	var generation int64
	if old != nil {
		generation = old.Generation
	}
	metav1.SetMetaDataAnnotation(&updated.ObjectMeta, ReviewedAnnotation, strconv.FormatInt(generation, 10))
	return Set("/metadata/annotations", updated.Annotations)
}
