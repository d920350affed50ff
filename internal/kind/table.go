package kind

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Table is how kubectl get lays out a version.
type Table struct {
	Columns []metav1.TableColumnDefinition
	// Cells returns an object's row, which depends on the object alone: a cell that changes with time is an Age.
	Cells func(Object) ([]any, error)
}

// Age is a cell that shows how long ago a time was.
type Age metav1.Time

func (a Age) String() string { return metatable.ConvertToHumanReadableDateType(metav1.Time(a)) }

// Row returns an object's cells as they are now.
func (t Table) Row(hub Object) ([]any, error) {
	cells, err := t.Cells(hub)
	for i, cell := range cells {
		if age, ok := cell.(Age); ok {
			cells[i] = age.String()
		}
	}
	return cells, err
}

// Column is one column of a table, with the function that fills it.
type Column struct {
	Definition metav1.TableColumnDefinition
	Value      func(Object) any
}

var (
	nameColumn = Column{
		Definition: metav1.TableColumnDefinition{Name: "Name", Type: "string", Format: "name", Description: "The name of the object."},
		Value:      func(obj Object) any { return obj.GetName() },
	}
	ageColumn = Column{
		Definition: metav1.TableColumnDefinition{Name: "Age", Type: "string", Description: "The time since the object was created."},
		Value:      func(obj Object) any { return Age(obj.GetCreationTimestamp()) },
	}
)

// NewTable puts columns between NAME and AGE, and the wide ones after AGE.
func NewTable(own []Column) Table {
	columns := slices.Concat([]Column{nameColumn}, own, []Column{ageColumn})
	slices.SortStableFunc(columns, func(a, b Column) int { return int(a.Definition.Priority - b.Definition.Priority) })
	table := Table{Cells: func(obj Object) ([]any, error) {
		cells := make([]any, len(columns))
		for i, column := range columns {
			var err error
			if cells[i], err = plainCell(column.Value(obj)); err != nil {
				return nil, fmt.Errorf("the column %s: %w", column.Definition.Name, err)
			}
		}
		return cells, nil
	}}
	for _, column := range columns {
		table.Columns = append(table.Columns, column.Definition)
	}
	return table
}

// plainCell gives a cell one of the types that decoded JSON has. Copying a table,
// as the audit log does, panics on any other, such as an int32.
func plainCell(cell any) (any, error) {
	switch cell.(type) {
	case nil, string, bool, int64, float64, Age:
		return cell, nil
	}
	text, err := json.Marshal(cell)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var plain any
	err = decoder.Decode(&plain)
	return plain, err
}
