package limits

import (
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

// WithNamedInFlightLimit adds the limits and their flags to the bare text with
// which k8s.io/apiserver turns away a request too many. It goes outside the chain.
func WithNamedInFlightLimit(next http.Handler, reads, writes int) http.Handler {
	limits := fmt.Sprintf("The limit is %d reads and %d writes in flight (--max-requests-inflight, --max-mutating-requests-inflight).\n", reads, writes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		watched := &refusalWatcher{ResponseWriter: w}
		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(watched), r)
		if watched.refused {
			_, _ = w.Write([]byte(limits))
		}
	})
}

type refusalWatcher struct {
	http.ResponseWriter
	refused bool
}

func (w *refusalWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *refusalWatcher) WriteHeader(code int) {
	// Every other 429 is a Status, or closes the connection for a shutdown.
	w.refused = code == http.StatusTooManyRequests &&
		strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") && w.Header().Get("Connection") == ""
	w.ResponseWriter.WriteHeader(code)
}
