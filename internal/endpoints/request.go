package endpoints

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind"
)

// details is what a write needs of its request and the handlers do not pass on.
type details struct {
	userAgent string
	bodyBytes int64
	patchType types.PatchType
	// body fills as the handler reads an apply or a strategic merge patch.
	body  bytes.Buffer
	force bool
}

type detailsKey struct{}

// WithRequestDetails is the innermost filter of the handler chain. It notes what
// writes need to know, and warns of deprecated versions.
func WithRequestDetails(next http.Handler, catalog *kind.Catalog) http.Handler {
	deprecations := newDeprecations(catalog)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if info, ok := request.RequestInfoFrom(req.Context()); ok && info.IsResourceRequest {
			deprecations.note(req.Context(), info)
			if req.Method != http.MethodGet {
				req = withDetails(req)
			}
		}
		next.ServeHTTP(w, req)
	})
}

func withDetails(req *http.Request) *http.Request {
	mediaType, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";")
	d := &details{userAgent: req.UserAgent(), bodyBytes: req.ContentLength, patchType: types.PatchType(mediaType)}
	req = req.WithContext(context.WithValue(req.Context(), detailsKey{}, d))
	if d.patchType == types.ApplyYAMLPatchType || d.patchType == types.StrategicMergePatchType {
		req.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(req.Body, &d.body), req.Body}
		force := req.URL.Query()["force"]
		// This conversion, the handler's own, accepts every value.
		_ = runtime.Convert_Slice_string_To_bool(&force, &d.force, nil)
	}
	return req
}

func detailsFrom(ctx context.Context) *details {
	if d, ok := ctx.Value(detailsKey{}).(*details); ok {
		return d
	}
	return &details{}
}

// manager returns the field manager that a request names, or else its program's name.
func (d *details) manager(named string) string {
	if named != "" {
		return named
	}
	program, _, _ := strings.Cut(d.userAgent, "/")
	program = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, program)
	if program == "" {
		return "unknown"
	}
	return strings.ToValidUTF8(program[:min(len(program), metavalidation.FieldManagerMaxLength)], "")
}

// checkNumbers refuses a strategic merge patch with a number that does not fit
// its field in view. The handler would let 4294967297 wrap around to 1.
func (d *details) checkNumbers(view runtime.Object) error {
	if d.patchType != types.StrategicMergePatchType {
		return nil
	}
	// Other errors may come from the patch's directives, which are the handler's to judge.
	err := kjson.UnmarshalCaseSensitivePreserveInts(d.body.Bytes(), view)
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && strings.HasPrefix(misfit.Value, "number ") {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}
