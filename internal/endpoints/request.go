package endpoints

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"unicode"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/strata/strata/internal/kind"
)

// details is what a write needs of its request and the handlers do not pass on.
type details struct {
	userAgent string
	// applyBody fills as the handler reads an apply's body. It is nil otherwise.
	applyBody *bytes.Buffer
	force     bool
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
	d := &details{userAgent: req.UserAgent()}
	req = req.WithContext(context.WithValue(req.Context(), detailsKey{}, d))
	if strings.HasPrefix(req.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType)) {
		d.applyBody = &bytes.Buffer{}
		req.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(req.Body, d.applyBody), req.Body}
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
