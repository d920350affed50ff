package encoding

import (
	"net/http"

	"k8s.io/apiserver/pkg/endpoints/request"
)

// WithLargeAnswers is the filter that sends lists, watches and YAML.
func WithLargeAnswers(next http.Handler) http.Handler {
	asYAML, lists := withCompression(withYAMLFromJSON(next)), withCompression(withSplicedRows(next))
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, ok := request.RequestInfoFrom(req.Context())
		flusher, flushes := w.(http.Flusher)
		switch {
		case ok && info.IsResourceRequest && info.Verb != "watch" && prefersYAML(req):
			asYAML.ServeHTTP(w, req)
		case ok && info.Verb == "list":
			lists.ServeHTTP(w, req)
		case ok && info.Verb == "watch" && flushes && req.Header.Get("Upgrade") == "":
			serveWatch(next, &batcher{ResponseWriter: w, flusher: flusher}, req)
		default:
			next.ServeHTTP(w, req)
		}
	})
}
