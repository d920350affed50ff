// Package webhook serves conversion and admission for real CRDs. It adapts kube-apiserver's
// reviews to the engine that the server runs, and has no conversion or ownership of its own.
//
// A write at a version V passes here three times:
//
//	convert    the stored object becomes a view at V, with carriers, and later goes back
//	mutate     the carriers and owners are made anew from the old object, whatever the client sent
//	validate   what will be stored is what the server would store, and its hidden fields are valid
//
// Nothing here logs, and no error about a malformed review quotes it.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/strata/strata/internal/extent"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/structural"
)

// The paths that a Handler serves, for all its kinds.
const (
	ConvertPath  = "/strata/convert"
	MutatePath   = "/strata/mutate"
	ValidatePath = "/strata/validate"
)

const (
	// maxAdmissionBytes has room for an object and its predecessor, each with managedFields.
	maxAdmissionBytes = 4 * extent.MaxBytes
	// maxConversionBytes has room for a page of a list. kube-apiserver mostly sends one object at a time.
	maxConversionBytes = 32 << 20
	// maxPooledBytes keeps one large review from holding its memory.
	maxPooledBytes = 256 << 10
	// maxLargeBytes bounds the reviews above that size which are in work together. Others wait their turn.
	maxLargeBytes = maxConversionBytes
)

// largeBodyTimeout is how long a large review may take to arrive.
const largeBodyTimeout = 10 * time.Second

// Options connects a Handler to its cluster. Each field may be nil.
type Options struct {
	// LiveCRD returns the cluster's CRD of a name, and the same pointer until that changes.
	// Where it returns nil, the files are taken to be the CRD.
	LiveCRD func(name string) *apiextensionsv1.CustomResourceDefinition
	// Objects reads the object behind a write to /scale. Without it, such writes are not checked.
	Objects dynamic.Interface
	// Clock follows the client behind LiveCRD. Without it, the cluster is taken to have the local time.
	Clock *ClusterClock
}

// Handler answers ConversionReviews and AdmissionReviews.
type Handler struct {
	options      Options
	resources    []*resource
	largeReviews *semaphore.Weighted
}

// New returns the handler for kinds that CRD files define.
func New(kinds []*kind.Kind, options Options) (*Handler, error) {
	if options.Clock == nil {
		options.Clock = &ClusterClock{}
	}
	h := &Handler{options: options, largeReviews: semaphore.NewWeighted(maxLargeBytes)}
	for _, k := range kinds {
		if structural.Of(k) == nil {
			return nil, fmt.Errorf("%s is defined by Go types, and a webhook serves only kinds from CRD files: name their files with --api", k.GroupResource())
		}
		h.resources = append(h.resources, &resource{files: k, name: k.GroupResource().String(), liveCRD: options.LiveCRD})
	}
	return h, nil
}

// buffers is the memory that one review needs.
type buffers struct {
	body     bytes.Buffer
	request  reader
	response writer
}

var bufferPool = sync.Pool{New: func() any { return &buffers{} }}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer func(context.Context, *reader, *writer) error
	limit := int64(maxAdmissionBytes)
	switch r.URL.Path {
	case ConvertPath:
		answer, limit = h.answerConversion, maxConversionBytes
	case MutatePath:
		answer = h.admitWith(mutate)
	case ValidatePath:
		answer = h.admitWith(validate)
	default:
		http.Error(w, fmt.Sprintf("reviews are served at %s, %s and %s", ConvertPath, MutatePath, ValidatePath), http.StatusNotFound)
		return
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "send a review with POST", http.StatusMethodNotAllowed)
		return
	}
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	if size > maxPooledBytes && size <= limit {
		if h.largeReviews.Acquire(r.Context(), size) != nil {
			http.Error(w, "other large reviews were in work until this one was given up: send it again", http.StatusTooManyRequests)
			return
		}
		defer h.largeReviews.Release(size)
		// A sender that stalls must not keep its room. Without a connection there is no deadline to set.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(largeBodyTimeout))
	}
	b := bufferPool.Get().(*buffers)
	defer b.release()
	if code, err := b.read(w, r, limit); err != nil {
		http.Error(w, err.Error(), code)
		return
	}
	if err := answer(r.Context(), b.request.reset(b.body.Bytes()), &b.response); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	// If this fails, kube-apiserver has gone, and reports that itself.
	_, _ = w.Write(b.response.data)
}

func (b *buffers) read(w http.ResponseWriter, r *http.Request, limit int64) (code int, err error) {
	if r.ContentLength <= limit {
		_, err = b.body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge || r.ContentLength > limit {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the review is larger than the limit of %d MiB", limit>>20)
	}
	return http.StatusBadRequest, err
}

func (b *buffers) release() {
	if b.body.Cap() > maxPooledBytes || cap(b.response.data) > maxPooledBytes {
		return
	}
	b.body.Reset()
	b.response = writer{data: b.response.data[:0]}
	bufferPool.Put(b)
}

// find returns the present definition of the kind that passes a test. what names it in the error.
func (h *Handler) find(what fmt.Stringer, test func(*kind.Kind) bool) (*definition, error) {
	for _, r := range h.resources {
		if test(r.files) {
			return r.definition()
		}
	}
	return nil, fmt.Errorf("the webhook's files have no CRD for %.300q: add it to them, or send its reviews elsewhere", what.String())
}

func (h *Handler) findKind(wanted schema.GroupKind) (*definition, error) {
	return h.find(wanted, func(k *kind.Kind) bool { return k.GroupKind() == wanted })
}

func (h *Handler) findResource(wanted schema.GroupResource) (*definition, error) {
	return h.find(wanted, func(k *kind.Kind) bool { return k.GroupResource() == wanted })
}
