package endpoints

import (
	"bytes"
	"cmp"
	"crypto/sha512"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/munnerz/goautoneg"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

// document serves one OpenAPI document as kube-apiserver does. It is built
// when first asked for, as a large schema takes long, and then never changes.
type document struct {
	json, protobuf func() ([]byte, error)
	// mediaTypes has JSON, and then any names of protobuf, with the one that answers use first.
	mediaTypes []string
	// hash is set once json has been called.
	hash string
}

// newDocument takes the version of OpenAPI. toProtobuf is nil for a document that is only JSON.
func newDocument(version string, build func() ([]byte, error), toProtobuf func([]byte) ([]byte, error)) *document {
	d := &document{mediaTypes: []string{runtime.ContentTypeJSON}}
	d.json = sync.OnceValues(func() ([]byte, error) {
		text, err := build()
		d.hash = fmt.Sprintf("%X", sha512.Sum512(text))
		return text, err
	})
	if toProtobuf != nil {
		prefix := "application/com.github.proto-openapi.spec." + version
		d.mediaTypes = append(d.mediaTypes, prefix+".v1.0+protobuf", prefix+"@v1.0+protobuf")
		d.protobuf = sync.OnceValues(func() ([]byte, error) {
			text, _ := d.json()
			return toProtobuf(text)
		})
	}
	return d
}

func (d *document) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Add("Vary", "Accept")
	mediaType := runtime.ContentTypeJSON
	if d.protobuf != nil {
		mediaType = goautoneg.Negotiate(cmp.Or(r.Header.Get("Accept"), "*/*"), d.mediaTypes)
	}
	if mediaType == "" {
		w.WriteHeader(http.StatusNotAcceptable)
		return
	}
	body, err := d.json()
	if err == nil && mediaType != runtime.ContentTypeJSON {
		mediaType = d.mediaTypes[1]
		body, err = d.protobuf()
	}
	if err != nil {
		responsewriters.InternalError(w, r, err)
		return
	}
	switch r.URL.Query().Get("hash") {
	case "":
	case d.hash:
		w.Header().Set("Cache-Control", "public, immutable")
		w.Header().Set("Expires", time.Now().AddDate(1, 0, 0).UTC().Format(http.TimeFormat))
	default:
		http.Redirect(w, r, r.URL.Path+"?hash="+d.hash, http.StatusMovedPermanently)
		return
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Etag", strconv.Quote(d.hash))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}
