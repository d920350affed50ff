package endpoints

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

// table lays out an object or a list for kubectl get.
func table(obj, options runtime.Object, layout kind.Table) (*metav1.Table, error) {
	asked, _ := options.(*metav1.TableOptions)
	result := &metav1.Table{Rows: []metav1.TableRow{}}
	if asked == nil || !asked.NoHeaders {
		result.ColumnDefinitions = layout.Columns
	}
	addRow := func(item runtime.Object) error {
		hub, err := hubOf(item)
		if err != nil {
			return err
		}
		row := metav1.TableRow{Object: runtime.RawExtension{Object: hub}}
		if asked == nil || asked.IncludeObject != metav1.IncludeObject {
			// The rest of each object can be freed while the table grows.
			row.Object.Object = meta.AsPartialObjectMetadata(hub)
		}
		row.Cells, err = layout.Row(hub)
		result.Rows = append(result.Rows, row)
		return err
	}
	if list, ok := obj.(*atrest.List); ok {
		result.ResourceVersion, result.Continue, result.RemainingItemCount = list.ResourceVersion, list.Continue, list.RemainingItemCount
		return result, meta.EachListItem(list, addRow)
	}
	result.ResourceVersion = obj.(kind.Object).GetResourceVersion()
	return result, addRow(obj)
}
