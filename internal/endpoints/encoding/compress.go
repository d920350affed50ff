package encoding

import (
	"net/http"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
)

// compressAbove is the size from which Kubernetes compresses an answer.
const compressAbove = 128 << 10

// withCompression compresses in the handlers' stead. Their compressor is slower, and
// would be most of the cost of a list from the cache.
func withCompression(next http.Handler) http.Handler {
	// It fails only for options that do not exist.
	wrap, _ := gzhttp.NewWrapper(gzhttp.MinSize(compressAbove), gzhttp.CompressionLevel(gzip.BestSpeed),
		gzhttp.EnableZstd(false), gzhttp.ContentTypeFilter(gzhttp.CompressAllContentTypeFilter))
	compressing := wrap(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { next.ServeHTTP(w, uncompressed(req)) }))
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		out := newBigWriter(w)
		defer out.release()
		compressing(gatheredAnswer{w, out}, req)
		_ = out.Flush() // It fails only when the client has gone.
	})
}

func uncompressed(req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	req.Header.Del("Accept-Encoding")
	return req
}

// gatheredAnswer joins the compressor's many small writes.
type gatheredAnswer struct {
	http.ResponseWriter
	body bigWriter
}

func (a gatheredAnswer) Write(p []byte) (int, error) { return a.body.Write(p) }
