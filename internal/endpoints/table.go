package endpoints

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
)

var (
	nameColumn = kind.Column{
		Definition: metav1.TableColumnDefinition{Name: "Name", Type: "string", Format: "name", Description: "The name of the object."},
		Value:      func(obj kind.Object) any { return obj.GetName() },
	}
	ageColumn = kind.Column{
		Definition: metav1.TableColumnDefinition{Name: "Age", Type: "string", Description: "The time since the object was created."},
		Value:      func(obj kind.Object) any { return metatable.ConvertToHumanReadableDateType(obj.GetCreationTimestamp()) },
	}
)

// table lays out an object or a list for kubectl get.
func table(obj, options runtime.Object, own []kind.Column) (*metav1.Table, error) {
	columns := slices.Concat([]kind.Column{nameColumn}, own, []kind.Column{ageColumn})
	slices.SortStableFunc(columns, func(a, b kind.Column) int { return int(a.Definition.Priority - b.Definition.Priority) })

	result := &metav1.Table{Rows: []metav1.TableRow{}}
	if o, ok := options.(*metav1.TableOptions); !ok || o == nil || !o.NoHeaders {
		for _, column := range columns {
			result.ColumnDefinitions = append(result.ColumnDefinitions, column.Definition)
		}
	}
	addRow := func(item runtime.Object) error {
		cells := make([]any, len(columns))
		for i, column := range columns {
			cells[i] = column.Value(item.(kind.Object))
		}
		result.Rows = append(result.Rows, metav1.TableRow{Cells: cells, Object: runtime.RawExtension{Object: item}})
		return nil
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
