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

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/request"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind"
)

// details is what is needed of a request and the handlers do not pass on.
type details struct {
	// wantsMetadata is set if the answer may be metadata alone.
	wantsMetadata bool

	userAgent string
	bodyBytes int64
	patchType types.PatchType
	// body fills as the handler reads an apply or a strategic merge patch.
	body  bytes.Buffer
	force bool
}

type detailsKey struct{}

// WithRequestDetails is the innermost filter of the handler chain. It notes what
// the endpoints need to know, and warns of deprecated versions.
func WithRequestDetails(next http.Handler, catalog *kind.Catalog) http.Handler {
	deprecations := newDeprecations(catalog)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if info, ok := request.RequestInfoFrom(req.Context()); ok && info.IsResourceRequest {
			deprecations.note(req.Context(), info)
			if req.Method != http.MethodGet || wantsMetadata(req) {
				req = withDetails(req)
			}
		}
		next.ServeHTTP(w, req)
	})
}

func wantsMetadata(req *http.Request) bool {
	return strings.Contains(req.Header.Get("Accept"), "PartialObjectMetadata")
}

func withDetails(req *http.Request) *http.Request {
	mediaType, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";")
	d := &details{wantsMetadata: wantsMetadata(req), userAgent: req.UserAgent(), bodyBytes: req.ContentLength, patchType: types.PatchType(mediaType)}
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

// checkStrategicPatch refuses a strategic merge patch for a kind that takes none,
// or with a value that its field cannot hold. The handler fills the view by a way
// of its own, which would let 4294967297 wrap around to 1, and parse any quantity.
func (c *call) checkStrategicPatch(ctx context.Context) error {
	d := detailsFrom(ctx)
	if d.patchType != types.StrategicMergePatchType {
		return nil
	}
	if !c.kind.StrategicMerge {
		return negotiation.NewUnsupportedMediaTypeError([]string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType)})
	}
	// The handler sees the patch without its escapes, and reports one that is no JSON.
	var patch map[string]any
	decoder := json.NewDecoder(bytes.NewReader(d.body.Bytes()))
	decoder.UseNumber()
	if decoder.Decode(&patch) != nil {
		return nil
	}
	plain, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	if c.request.Subresource == kind.ScaleSubresource {
		err = kjson.UnmarshalCaseSensitivePreserveInts(plain, &autoscalingv1.Scale{})
	} else {
		_, _, err = c.kind.Decode(plain, c.version.Name)
	}
	// Other misfits may come from the patch's directives, which are the handler's to judge.
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); err == nil || ok && !strings.HasPrefix(misfit.Value, "number ") {
		return nil
	}
	return apierrors.NewBadRequest(err.Error())
}
