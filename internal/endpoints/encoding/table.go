package encoding

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/kind"
)

// kubectlTable is the first choice of kubectl get.
const kubectlTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

type tableKey struct{}

// noteTable marks a list whose rows will hold their metadata as meta.k8s.io/v1 JSON.
func noteTable(req *http.Request) *http.Request {
	if first, _, _ := strings.Cut(req.Header.Get("Accept"), ","); first != kubectlTable {
		return req
	}
	if include := req.URL.Query().Get("includeObject"); include != "" && include != string(metav1.IncludeMetadata) {
		return req
	}
	return req.WithContext(context.WithValue(req.Context(), tableKey{}, true))
}

// EncodeRows gives the rows of kubectl's table their metadata ready encoded,
// which is nearly all their bytes. Cells are never kept, as some tell an age.
func (s *Serializer) EncodeRows(ctx context.Context, k *kind.Kind, rows []metav1.TableRow) error {
	f, now := s.metadata[k], time.Now()
	if f == nil || ctx.Value(tableKey{}) == nil {
		return nil
	}
	for i := range rows {
		hub := rows[i].Object.Object.(kind.Object)
		var err error
		if rows[i].Object.Raw, err = s.cache.load(f, hub, now, encodeMetadata); err != nil {
			return err
		}
	}
	return nil
}

func encodeMetadata(f *form, hub kind.Object) ([]byte, error) {
	partial := meta.AsPartialObjectMetadata(hub)
	partial.SetGroupVersionKind(f.gvk)
	return json.Marshal(partial)
}
