package encoding

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzip"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
	"k8s.io/apiserver/pkg/features"
)

// compressAbove is the size from which Kubernetes compresses an answer.
const compressAbove = 128 << 10

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // It fails only for a level that does not exist.
	return w
}}

// serveCompressed compresses in the handlers' stead. Their compressor is slower, and
// would be most of the cost of a list from the cache.
func serveCompressed(next http.Handler, w http.ResponseWriter, req *http.Request) {
	if responsewriters.ContentEncodingSupported(req, features.APIResponseCompression) != "gzip" {
		next.ServeHTTP(w, req)
		return
	}
	c := &compressor{ResponseWriter: w, status: http.StatusOK, start: getBuffer()}
	next.ServeHTTP(responsewriter.WrapForHTTP1Or2(c), uncompressed(req))
	_ = c.finish() // It fails only when the client has gone.
}

func uncompressed(req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	req.Header.Del("Accept-Encoding")
	return req
}

// compressor holds an answer's status and start back until it knows that the answer is large.
type compressor struct {
	http.ResponseWriter
	status int
	start  *bytes.Buffer
	// zip is nil until then. It writes to out.
	zip *gzip.Writer
	out bigWriter
}

func (c *compressor) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *compressor) WriteHeader(status int) { c.status = status }

func (c *compressor) Write(p []byte) (int, error) {
	if c.zip == nil {
		if c.start.Len()+len(p) <= compressAbove {
			return c.start.Write(p)
		}
		c.Header().Set("Content-Encoding", "gzip")
		c.Header().Add("Vary", "Accept-Encoding")
		c.ResponseWriter.WriteHeader(c.status)
		c.out, c.zip = newBigWriter(c.ResponseWriter), compressors.Get().(*gzip.Writer)
		c.zip.Reset(c.out)
		if _, err := c.zip.Write(c.start.Bytes()); err != nil {
			return 0, err
		}
	}
	return c.zip.Write(p)
}

func (c *compressor) finish() error {
	defer putBuffer(c.start)
	if c.zip == nil {
		c.ResponseWriter.WriteHeader(c.status)
		return writeAll(c.ResponseWriter, c.start.Bytes())
	}
	err := errors.Join(c.zip.Close(), c.out.Flush())
	c.zip.Reset(io.Discard)
	compressors.Put(c.zip)
	c.out.release()
	return err
}
