package encoding

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/kind"
)

// ageMark stands for an object's age in encoded cells. JSON has no such byte.
const ageMark = "\x00"

// row is an encoded metav1.TableRow.
type row struct {
	cells, metadata encoded
	age             string
}

func (r row) appendTo(out []byte) []byte {
	out = append(out, `{"cells":`...)
	start := len(out)
	out = r.cells.appendTo(out)
	for at := bytes.IndexByte(out[start:], ageMark[0]); at >= 0; at = bytes.IndexByte(out[start:], ageMark[0]) {
		out = slices.Replace(out, start+at, start+at+1, []byte(r.age)...)
	}
	return append(r.metadata.appendTo(append(out, `,"object":`...)), '}')
}

// Rows returns what makes the rows of a request's table. Those of kubectl's get their
// metadata, which is nearly all their bytes, from the cache, and their cells too if they last.
func (s *Serializer) Rows(ctx context.Context, k *kind.Kind, version *kind.Version) kind.RowsFunc {
	splicer, _ := ctx.Value(splicerKey{}).(*rowSplicer)
	metadata, cells := s.metadata[k], s.cells[k.GroupVersion(version.Name).WithKind(k.Name)]
	if metadata == nil || splicer == nil {
		return version.Table.Rows
	}
	return func(hubs []kind.Object) (_ []metav1.TableRow, err error) {
		if len(hubs) == 0 {
			return []metav1.TableRow{}, nil
		}
		rows, now := make([]row, len(hubs)), time.Now()
		for i, hub := range hubs {
			if rows[i], err = s.cellsOf(cells, version.Table.Lasting, hub, now); err != nil {
				return nil, err
			}
			if rows[i].metadata, err = s.cache.load(metadata, hub, now, encodeMetadata); err != nil {
				return nil, err
			}
		}
		return splicer.standIn(rows, hubs[0]), nil
	}
}

func (s *Serializer) cellsOf(f *form, lasting bool, hub kind.Object, now time.Time) (r row, err error) {
	// A value that was written straight to etcd may have no age.
	if created := hub.GetCreationTimestamp(); lasting && !created.IsZero() {
		// An age has no character that JSON escapes, unless it is "<invalid>".
		if r.age = metatable.ConvertToHumanReadableDateType(created); r.age[0] != '<' {
			r.cells, err = s.cache.load(f, hub, now, encodeLastingCells)
			return r, err
		}
	}
	cells, err := f.kind.Version(f.gvk.Version).Table.Cells(hub)
	if err == nil {
		r.cells.own, err = json.Marshal(cells)
	}
	return r, err
}

func encodeLastingCells(f *form, hub kind.Object) ([]byte, error) {
	layout := f.kind.Version(f.gvk.Version).Table
	cells, err := layout.Cells(hub)
	if err != nil {
		return nil, err
	}
	texts := make([][]byte, len(cells))
	for i, cell := range cells {
		if slices.Contains(layout.Ages, i) {
			texts[i] = []byte(`"` + ageMark + `"`)
		} else if texts[i], err = json.Marshal(cell); err != nil {
			return nil, err
		}
	}
	return slices.Concat([]byte("["), bytes.Join(texts, comma), []byte("]")), nil
}

func encodeMetadata(f *form, hub kind.Object) ([]byte, error) {
	partial := meta.AsPartialObjectMetadata(hub)
	partial.SetGroupVersionKind(f.gvk)
	return json.Marshal(partial)
}
