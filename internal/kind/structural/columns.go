package structural

import (
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource/tableconvertor"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
)

// ageColumn is what a version without printer columns gets.
var ageColumn = apiextensionsv1.CustomResourceColumnDefinition{
	Name: "Age", Type: "date", Description: metav1.ObjectMeta{}.SwaggerDoc()["creationTimestamp"], JSONPath: ".metadata.creationTimestamp",
}

func (v *version) table() (kind.Table, error) {
	columns, needsContent := v.definition.AdditionalPrinterColumns, true
	if len(columns) == 0 {
		columns, needsContent = []apiextensionsv1.CustomResourceColumnDefinition{ageColumn}, false
	}
	// Like kube-apiserver, this shows the columns before one whose path does not parse.
	convertor, _ := tableconvertor.New(columns)
	headers, err := convertor.ConvertToTable(context.Background(), &unstructured.UnstructuredList{}, nil)
	if err != nil {
		return kind.Table{}, err
	}
	// The convertor turns a date into an age at once. A second one reads the same columns as text.
	var asText []apiextensionsv1.CustomResourceColumnDefinition
	var dates []int
	for i, header := range headers.ColumnDefinitions {
		if header.Type == ageColumn.Type {
			// The first column is the name.
			asText, dates = append(asText, apiextensionsv1.CustomResourceColumnDefinition{Type: "string", JSONPath: columns[i-1].JSONPath}), append(dates, i)
		}
	}
	dateConvertor, _ := tableconvertor.New(asText)
	return kind.Table{Columns: headers.ColumnDefinitions, Cells: func(hub kind.Object) (cells []any, err error) {
		var content convert.Content
		if needsContent {
			content = v.content(hub)
		}
		object, err := v.unstructured(content, hub.(*Hub).ObjectMeta)
		if err != nil {
			return nil, err
		}
		table, err := convertor.ConvertToTable(context.Background(), &unstructured.Unstructured{Object: object}, nil)
		if err != nil {
			return nil, err
		}
		texts, err := dateConvertor.ConvertToTable(context.Background(), &unstructured.Unstructured{Object: object}, nil)
		if err != nil {
			return nil, err
		}
		cells = table.Rows[0].Cells
		for i, place := range dates {
			var at metav1.Time
			if text, ok := texts.Rows[0].Cells[i+1].(string); ok && cells[place] != nil && at.UnmarshalQueryParameter(text) == nil {
				cells[place] = kind.Age(at)
			}
		}
		return cells, nil
	}}, nil
}

func (v *version) selectableFields() (names []string, values func(kind.Object) ([]string, error), err error) {
	var paths []*jsonpath.JSONPath
	for _, selectable := range v.definition.SelectableFields {
		path := jsonpath.New(selectable.JSONPath).AllowMissingKeys(true)
		if err := path.Parse("{" + selectable.JSONPath + "}"); err != nil {
			return nil, nil, fmt.Errorf("the selectable field %q: %w", selectable.JSONPath, err)
		}
		names, paths = append(names, strings.TrimPrefix(selectable.JSONPath, ".")), append(paths, path)
	}
	return names, func(hub kind.Object) ([]string, error) {
		content := v.content(hub)
		values := make([]string, len(paths))
		for i, path := range paths {
			// A value of another type than the schema now has selects as an absent one.
			if found, err := path.FindResults(content); err == nil && len(found) > 0 && len(found[0]) > 0 && found[0][0].Interface() != nil {
				values[i] = fmt.Sprint(found[0][0].Interface())
			}
		}
		return values, nil
	}, nil
}
