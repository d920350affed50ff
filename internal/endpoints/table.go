package endpoints

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
)

// table lays out an object or a list for kubectl get.
func table(obj, options runtime.Object, layout kind.Table, rows kind.RowsFunc) (result *metav1.Table, err error) {
	result = &metav1.Table{}
	if o, ok := options.(*metav1.TableOptions); !ok || o == nil || !o.NoHeaders {
		result.ColumnDefinitions = layout.Columns
	}
	if single, ok := obj.(kind.Object); ok {
		result.ResourceVersion = single.GetResourceVersion()
		result.Rows, err = rows([]kind.Object{single})
		return result, err
	}
	list, err := meta.ListAccessor(obj)
	if err != nil {
		return nil, err
	}
	result.ResourceVersion, result.Continue, result.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	hubs := make([]kind.Object, 0, meta.LenList(obj))
	if err := meta.EachListItem(obj, func(item runtime.Object) error {
		hubs = append(hubs, item.(kind.Object))
		return nil
	}); err != nil {
		return nil, err
	}
	result.Rows, err = rows(hubs)
	return result, err
}
