package encoding

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	metainternalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"

	"github.com/strata/strata/internal/store/atrest"
)

// kubectlTable is the first choice of kubectl get.
const kubectlTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

type splicerKey struct{}

// rowSplicer puts the rows into an encoded table. The handlers encode a table with
// a serializer of their own, which would parse every byte of it again, so they get
// a table with no rows. They write it at once, and its rows come last.
type rowSplicer struct {
	http.ResponseWriter
	rows []atrest.Bytes
}

// withSplicedRows serves the lists whose rows hold their metadata as compact meta.k8s.io/v1 JSON.
func withSplicedRows(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		first, others, _ := strings.Cut(req.Header.Get("Accept"), ",")
		// With weights, the first choice may not be the one that is taken.
		chosen := first == kubectlTable && !strings.Contains(others, "q=") && !auditsResponse(req)
		if include := req.URL.Query().Get("includeObject"); chosen && (include == "" || include == string(metav1.IncludeMetadata)) && !wantsIndentation(req) {
			s := &rowSplicer{ResponseWriter: w}
			w, req = responsewriter.WrapForHTTP1Or2(s), req.WithContext(context.WithValue(req.Context(), splicerKey{}, s))
		}
		next.ServeHTTP(w, req)
	})
}

// auditsResponse reports whether the audit log gets the table, which the handlers give it before any splicing.
func auditsResponse(req *http.Request) bool {
	return audit.AuditContextFrom(req.Context()).GetEventLevel().GreaterOrEqual(auditinternal.LevelRequestResponse)
}

// wantsIndentation asks the handlers' own negotiation, which goes by a parameter and by the user agent.
func wantsIndentation(req *http.Request) bool {
	req = req.Clone(req.Context())
	req.Header.Set("Accept", runtime.ContentTypeJSON)
	_, info, err := negotiation.NegotiateOutputMediaType(req, metainternalscheme.Codecs, negotiation.DefaultEndpointRestrictions)
	return err != nil || info.Serializer.Identifier() == info.PrettySerializer.Identifier()
}

func (s *rowSplicer) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *rowSplicer) Write(table []byte) (int, error) {
	const end = "]}\n"
	if len(s.rows) == 0 || !bytes.HasSuffix(table, []byte(`"rows":[`+end)) {
		return s.ResponseWriter.Write(table)
	}
	out := newBigWriter(s.ResponseWriter)
	defer out.release()
	before := table[:len(table)-len(end)]
	var row []byte
	for _, encoded := range s.rows {
		row = encoded.AppendTo(row[:0])
		if err := writeAll(out, appendWithAges(append(out.room(len(before)+len(row)), before...), row)); err != nil {
			return 0, err
		}
		before = comma
	}
	if _, err := out.WriteString(end); err != nil {
		return 0, err
	}
	return len(table), out.Flush()
}
