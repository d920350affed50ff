package encoding

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
)

// Rows returns what makes the rows of a request's table. Those of kubectl's get their
// metadata, which is nearly all their bytes, from the cache, and their cells too if they last.
func (s *Serializer) Rows(ctx context.Context, k *kind.Kind, version *kind.Version) kind.RowFunc {
	splicer, _ := ctx.Value(splicerKey{}).(*rowSplicer)
	metadata, layout, now := s.metadata[k], version.Table, time.Now()
	if metadata == nil || splicer == nil {
		return layout.Row
	}
	if cells := s.cells[k.GroupVersion(version.Name).WithKind(k.Name)]; layout.Lasting {
		layout.Cells = func(hub kind.Object) ([]any, error) { return s.loadCells(cells, hub, now) }
	}
	return func(hub kind.Object) (metav1.TableRow, error) {
		cells, err := layout.Cells(hub)
		if err != nil {
			return metav1.TableRow{}, err
		}
		encoded, err := s.cache.load(metadata, hub, now, encodeMetadata)
		return metav1.TableRow{Cells: cells, Object: runtime.RawExtension{Object: hub, Raw: splicer.standIn(encoded)}}, err
	}
}

func (s *Serializer) loadCells(f *form, hub kind.Object, now time.Time) ([]any, error) {
	encoded, err := s.cache.load(f, hub, now, encodeCells)
	if err != nil {
		return nil, err
	}
	var kept []json.RawMessage
	if err := json.Unmarshal(encoded, &kept); err != nil {
		return nil, err
	}
	cells := make([]any, len(kept))
	for i, cell := range kept {
		cells[i] = cell
	}
	// A value that was written straight to etcd may have no age.
	if created := hub.GetCreationTimestamp(); !created.IsZero() {
		for _, i := range f.kind.Version(f.gvk.Version).Table.Ages {
			cells[i] = metatable.ConvertToHumanReadableDateType(created)
		}
	}
	return cells, nil
}

func encodeCells(f *form, hub kind.Object) ([]byte, error) {
	cells, err := f.kind.Version(f.gvk.Version).Table.Cells(hub)
	if err != nil {
		return nil, err
	}
	return json.Marshal(cells)
}

func encodeMetadata(f *form, hub kind.Object) ([]byte, error) {
	partial := meta.AsPartialObjectMetadata(hub)
	partial.SetGroupVersionKind(f.gvk)
	return json.Marshal(partial)
}
