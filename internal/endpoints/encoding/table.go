package encoding

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

// ageMark stands before and after the Unix time, in milliseconds, of a cell that shows an age. JSON has no such byte.
const ageMark = 0

// DeferRows reports whether the request's table is kubectl's. If so, the rows are added
// from their encodings as the table is sent, and the handlers must get it without rows.
func (s *Serializer) DeferRows(ctx context.Context, list *atrest.List, version string) (_ bool, err error) {
	splicer, _ := ctx.Value(splicerKey{}).(*rowSplicer)
	form := s.rows[list.Kind.GroupVersion(version).WithKind(list.Kind.Name)]
	if form == nil || splicer == nil {
		return false, nil
	}
	form.Use()
	rows := make([]atrest.Bytes, len(list.Items))
	for i := range list.Items {
		if rows[i], err = list.Items[i].Encoded(form); err != nil {
			return false, err
		}
	}
	splicer.rows = rows
	return true, nil
}

// encodeRow returns a metav1.TableRow as JSON, but for its ages.
func encodeRow(table kind.Table, hub kind.Object) ([]byte, error) {
	cells, err := table.Cells(hub)
	if err != nil {
		return nil, err
	}
	row := []byte(`{"cells":[`)
	for i, cell := range cells {
		if i > 0 {
			row = append(row, ',')
		}
		if age, ok := cell.(kind.Age); ok {
			row = append(strconv.AppendInt(append(row, ageMark), age.UnixMilli(), 10), ageMark)
			continue
		}
		text, err := json.Marshal(cell)
		if err != nil {
			return nil, err
		}
		row = append(row, text...)
	}
	partial := meta.AsPartialObjectMetadata(hub)
	partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
	metadata, err := json.Marshal(partial)
	return append(append(append(row, `],"object":`...), metadata...), '}'), err
}

// appendWithAges adds what encodeRow made to out, with its ages as they are now.
func appendWithAges(out, row []byte) []byte {
	for {
		before, rest, found := bytes.Cut(row, []byte{ageMark})
		if out = append(out, before...); !found {
			return out
		}
		var digits []byte
		digits, row, _ = bytes.Cut(rest, []byte{ageMark})
		// Neither of these can fail on what encodeRow wrote.
		at, _ := strconv.ParseInt(string(digits), 10, 64)
		age, _ := json.Marshal(kind.Age{Time: time.UnixMilli(at)}.String())
		out = append(out, age...)
	}
}
