package manifests

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
)

//go:embed templates/*.tpl values.yaml.tmpl
var files embed.FS

// input is what the templates get. A chart builds the same from its files.
type input struct {
	// Values and API are untyped, as they are in Helm.
	Values, API map[string]any
	Namespace   string
	Helm        bool
}

// Write prints the manifests for options that are valid. It renders the
// chart's templates with the chart's own values, as Helm would.
func Write(w io.Writer, catalog *kind.Catalog, o Options) error {
	values, api, err := chartInputs(catalog, o)
	if err != nil {
		return err
	}
	in := input{Namespace: o.Namespace}
	if err := errors.Join(yaml.Unmarshal(values, &in.Values), json.Unmarshal(api, &in.API)); err != nil {
		return err
	}
	templates := template.New("")
	if _, err := templates.Funcs(helmFunctions(templates)).ParseFS(files, "templates/*"); err != nil {
		return err
	}
	return templates.ExecuteTemplate(w, "part.all", in)
}

// chartInputs returns the contents of a chart's values.yaml and api.json.
func chartInputs(catalog *kind.Catalog, o Options) (values, api []byte, err error) {
	if err := checkName(catalog.Name); err != nil {
		return nil, nil, err
	}
	valuesTemplate, err := template.New("values.yaml.tmpl").Funcs(helmFunctions(nil)).ParseFS(files, "values.yaml.tmpl")
	if err != nil {
		return nil, nil, err
	}
	var text bytes.Buffer
	if err := valuesTemplate.Execute(&text, o); err != nil {
		return nil, nil, err
	}
	api, err = json.MarshalIndent(newPlan(catalog, o), "", "  ")
	return text.Bytes(), append(api, '\n'), err
}

// helmFunctions returns those of Helm's functions that the templates use.
func helmFunctions(templates *template.Template) template.FuncMap {
	return template.FuncMap{
		"quote": strconv.Quote,
		"fail":  func(message string) (string, error) { return "", errors.New(message) },
		"toJson": func(value any) (string, error) {
			text, err := json.Marshal(value)
			return string(text), err
		},
		"include": func(name string, in input) (string, error) {
			var text strings.Builder
			err := templates.ExecuteTemplate(&text, name, in)
			return text.String(), err
		},
	}
}
