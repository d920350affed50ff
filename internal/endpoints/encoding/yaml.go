package encoding

import (
	"bufio"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/munnerz/goautoneg"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"

	"github.com/strata/strata/internal/support/yamltext"
)

// prefersYAML reports whether the handlers would choose YAML for an answer.
func prefersYAML(req *http.Request) bool {
	accept := req.Header.Get("Accept")
	if !strings.Contains(accept, runtime.ContentTypeYAML) {
		return false
	}
	clauses := goautoneg.ParseAccept(accept)
	first := slices.IndexFunc(clauses, func(c goautoneg.Accept) bool {
		return slices.Contains([]string{"*/*", "application/*", runtime.ContentTypeJSON, runtime.ContentTypeYAML, runtime.ContentTypeProtobuf}, c.Type+"/"+c.SubType)
	})
	return first >= 0 && clauses[first].SubType == "yaml"
}

// withYAMLFromJSON asks the handlers for JSON, and turns it into YAML as it
// comes. Their own YAML holds a whole list in memory thirty times over, and
// fails on or alters some characters. A serializer could not do this, as the
// handlers bring their own for tables and metadata.
func withYAMLFromJSON(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req = uncompressed(req)
		req.Header.Set("Accept", strings.ReplaceAll(req.Header.Get("Accept"), runtime.ContentTypeYAML, runtime.ContentTypeJSON))
		// Indented JSON, which curl gets unasked, is not streamed.
		req.URL.RawQuery = "pretty=false&" + req.URL.RawQuery

		answer := &pulledAnswer{ResponseWriter: w, status: http.StatusOK}
		var stop func()
		answer.next, stop = iter.Pull(func(yield func([]byte) bool) {
			answer.yield = yield
			next.ServeHTTP(responsewriter.WrapForHTTP1Or2(answer), req)
		})
		defer stop()

		body := bufio.NewReader(answer)
		// The headers are final once the body has begun.
		if _, err := body.Peek(1); err != nil || w.Header().Get("Content-Type") != runtime.ContentTypeJSON {
			w.WriteHeader(answer.status)
			_, _ = io.Copy(w, body)
			return
		}
		w.Header().Set("Content-Type", runtime.ContentTypeYAML)
		w.WriteHeader(answer.status)
		out := newBigWriter(w)
		defer out.release()
		if yamltext.FromJSON(out, body) != nil || out.Flush() != nil {
			// YAML that is cut short still parses, so the answer must break.
			panic(http.ErrAbortHandler)
		}
		_, _ = io.Copy(io.Discard, body)
	})
}

// pulledAnswer is written by a handler that runs only while it is being read.
type pulledAnswer struct {
	http.ResponseWriter
	status int
	yield  func([]byte) bool
	next   func() ([]byte, bool)
	unread []byte
}

func (a *pulledAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *pulledAnswer) WriteHeader(status int) { a.status = status }

// Flush must not send the headers early.
func (a *pulledAnswer) Flush() {}

func (a *pulledAnswer) Write(p []byte) (int, error) {
	if !a.yield(p) {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

func (a *pulledAnswer) Read(p []byte) (int, error) {
	for len(a.unread) == 0 {
		var more bool
		if a.unread, more = a.next(); !more {
			return 0, io.EOF
		}
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}
