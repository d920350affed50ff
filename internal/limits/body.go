// Package limits refuses, quickly and by name, the requests that would cost far
// more than their size, before anything else parses them.
package limits

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/strata/strata/internal/extent"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/quantity"
	"github.com/strata/strata/internal/support/yamltext"
)

// MaxBodyBytes bounds a request's body, also with its YAML aliases expanded.
const MaxBodyBytes = extent.MaxBytes

// WithBodyLimits checks the body of each request for a resource. It passes on a
// text body as one document in UTF-8, without a byte order mark.
func WithBodyLimits(next http.Handler, catalog *kind.Catalog, serializer runtime.NegotiatedSerializer) http.Handler {
	checker := bodyChecker{catalog: catalog, protobuf: protobuf.NewSerializer(catalog.Scheme, catalog.Scheme)}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, ok := request.RequestInfoFrom(r.Context())
		if !ok || !info.IsResourceRequest || r.Method == http.MethodGet || r.ContentLength == 0 {
			next.ServeHTTP(w, r)
			return
		}
		body, err := readBody(r)
		if err == nil {
			body, err = checker.check(body, mediaTypeOf(r), info)
		}
		if err != nil {
			if !apierrors.IsRequestEntityTooLargeError(err) {
				err = apierrors.NewBadRequest(err.Error())
			}
			responsewriters.ErrorNegotiated(err, serializer, schema.GroupVersion{Version: "v1"}, w, r)
			return
		}
		// Outer filters still hold the original request.
		r = r.WithContext(r.Context())
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		next.ServeHTTP(w, r)
	})
}

// mediaTypeOf is at least as lenient as any handler. That of a patch does not
// parse the parameters, so malformed ones must not hide the type.
func mediaTypeOf(r *http.Request) string {
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxBodyBytes+1))
	if len(body) > MaxBodyBytes {
		return nil, extent.TooLarge("the body")
	}
	return body, err
}

type bodyChecker struct {
	catalog  *kind.Catalog
	protobuf runtime.Decoder
}

func (c bodyChecker) check(body []byte, mediaType string, info *request.RequestInfo) ([]byte, error) {
	if mediaType == runtime.ContentTypeProtobuf {
		if err := c.countProtobuf(body, info); err != nil {
			return nil, err
		}
		return body, quantity.CheckProtobuf(body, c.protobufReader(info))
	}
	if mediaType != "" && !strings.HasSuffix(mediaType, "json") && !strings.HasSuffix(mediaType, "yaml") {
		return body, nil // the handler refuses it, and lists the types that it takes
	}
	isYAML := mediaType == runtime.ContentTypeYAML || mediaType == string(types.ApplyYAMLPatchType)
	body, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil {
		return nil, err
	}
	// The JSON decoder would replace such bytes without a word.
	if !utf8.Valid(body) {
		return nil, errors.New("the body is not valid UTF-8: save the file in that encoding")
	}
	asJSON := body
	if isYAML && json.Valid(body) {
		body = yamltext.RespellJSON(body)
	} else if isYAML {
		if body, asJSON, err = extent.ReadYAML(body); err != nil {
			return nil, err
		}
	}
	limit := extent.Body
	if mediaType == string(types.StrategicMergePatchType) {
		limit = extent.StrategicPatch
	}
	return body, limit.Check(asJSON)
}

// kindOf returns nil for a path that is not served.
func (c bodyChecker) kindOf(info *request.RequestInfo) *kind.Kind {
	for _, k := range c.catalog.Kinds {
		if k.Group == info.APIGroup && k.Plural == info.Resource && k.Version(info.APIVersion) != nil {
			return k
		}
	}
	return nil
}

// countProtobuf holds a body to the usual limit, as the type that it will be decoded to.
func (c bodyChecker) countProtobuf(body []byte, info *request.RequestInfo) error {
	k := c.kindOf(info)
	// An entry takes two bytes or more.
	if k == nil || len(body) <= 2*extent.Body.Items {
		return nil
	}
	var envelope runtime.Unknown
	if _, _, err := c.protobuf.Decode(body, nil, &envelope); err != nil {
		return err
	}
	// The decoder takes from the path whatever the envelope leaves out.
	named := envelope.GroupVersionKind()
	if named.Version == "" {
		named.Group, named.Version = k.Group, info.APIVersion
	}
	named.Kind = cmp.Or(named.Kind, k.Name)
	target, err := c.catalog.Scheme.New(named)
	if err != nil {
		target = k.NewView(info.APIVersion)
	}
	return checkProtobuf(extent.Body, envelope.Raw, reflect.TypeOf(target).Elem())
}

// protobufReader reads a body as the request's handler will. Text needs nothing
// of the kind, as a Model checks the quantities in all that it decodes.
func (c bodyChecker) protobufReader(info *request.RequestInfo) func([]byte) error {
	return func(body []byte) (err error) {
		if k := c.kindOf(info); k != nil {
			_, _, err = c.protobuf.Decode(body, nil, k.NewView(info.APIVersion))
		}
		return err
	}
}
