package encoding

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/http"
	"strings"

	metainternalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

// kubectlTable is the first choice of kubectl get.
const kubectlTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

type splicerKey struct{}

// rowSplicer puts the rows' metadata into an encoded table. The handlers encode a
// table with a serializer of their own, which would parse every byte of it again,
// so they get a short stand-in. They write the whole table at once.
type rowSplicer struct {
	http.ResponseWriter
	// marker is random, so that no cell can hold it.
	marker []byte
	rows   [][]byte
}

// withSplicedRows serves the lists whose rows hold their metadata as compact meta.k8s.io/v1 JSON.
func withSplicedRows(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		first, _, _ := strings.Cut(req.Header.Get("Accept"), ",")
		if include := req.URL.Query().Get("includeObject"); first == kubectlTable && (include == "" || include == string(metav1.IncludeMetadata)) && !wantsIndentation(req) {
			s := &rowSplicer{ResponseWriter: w, marker: []byte(`"` + rand.Text() + `"`)}
			w, req = responsewriter.WrapForHTTP1Or2(s), req.WithContext(context.WithValue(req.Context(), splicerKey{}, s))
		}
		next.ServeHTTP(w, req)
	})
}

// wantsIndentation asks the handlers' own negotiation, which goes by a parameter and by the user agent.
func wantsIndentation(req *http.Request) bool {
	req = req.Clone(req.Context())
	req.Header.Set("Accept", runtime.ContentTypeJSON)
	_, info, err := negotiation.NegotiateOutputMediaType(req, metainternalscheme.Codecs, negotiation.DefaultEndpointRestrictions)
	return err != nil || info.Serializer.Identifier() == info.PrettySerializer.Identifier()
}

func (s *rowSplicer) standIn(row []byte) []byte {
	s.rows = append(s.rows, row)
	return s.marker
}

func (s *rowSplicer) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *rowSplicer) Write(table []byte) (int, error) {
	out, rest := newBigWriter(s.ResponseWriter), table
	defer out.release()
	for ; len(s.rows) > 0; s.rows = s.rows[1:] {
		before, after, found := bytes.Cut(rest, s.marker)
		if !found {
			break
		}
		if err := writeAll(out, before, s.rows[0]); err != nil {
			return 0, err
		}
		rest = after
	}
	if err := writeAll(out, rest); err != nil {
		return 0, err
	}
	return len(table), out.Flush()
}
