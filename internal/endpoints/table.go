package endpoints

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
)

// table lays out an object or a list for kubectl get.
func table(obj, options runtime.Object, layout kind.Table, row kind.RowFunc) (*metav1.Table, error) {
	result := &metav1.Table{Rows: []metav1.TableRow{}}
	if o, ok := options.(*metav1.TableOptions); !ok || o == nil || !o.NoHeaders {
		result.ColumnDefinitions = layout.Columns
	}
	addRow := func(item runtime.Object) error {
		added, err := row(item.(kind.Object))
		result.Rows = append(result.Rows, added)
		return err
	}
	if single, ok := obj.(kind.Object); ok {
		result.ResourceVersion = single.GetResourceVersion()
		return result, addRow(single)
	}
	list, err := meta.ListAccessor(obj)
	if err != nil {
		return nil, err
	}
	result.ResourceVersion, result.Continue, result.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	return result, meta.EachListItem(obj, addRow)
}
