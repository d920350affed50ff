package manifests

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/strata/strata/internal/kind"
)

const apiFile = "api.json"

const chartMetadata = `apiVersion: v2
name: %q
description: %s for %s
type: application
version: %s
kubeVersion: ">=1.30.0-0"
`

// valuesSchema makes Helm refuse the values that would otherwise fail only in a pod, or mean their opposite.
const valuesSchema = `{
  "type": "object",
  "definitions": {
    "size": {"type": "string", "pattern": "^[0-9]+([.][0-9]+)?([KMGTP]i|[kMGTP])?$"}
  },
  "properties": {
    "image": {"type": "string", "minLength": 1},
    "openshift": {"type": "boolean"},
    "userRoles": {"type": "boolean"},
    "etcd": {"type": "object", "properties": {
      "size": {"$ref": "#/definitions/size"},
      "quota": {"type": "string", "pattern": "^(|8Gi|[0-7]([.][0-9]+)?Gi|[1-8]G|[0-9]+(Mi|M|Ki|k)?)$"}
    }},
    "snapshots": {"type": "object", "properties": {"size": {"$ref": "#/definitions/size"}}}
  }
}
`

const chartEntry = `{{include "part.all" (dict "Values" .Values "Namespace" .Release.Namespace "API" (fromJson (.Files.Get "` + apiFile + `")) "Helm" true)}}
`

// WriteChart writes a Helm chart to a folder that is new, is empty or holds an
// earlier one. It leaves files that are not its own alone.
func WriteChart(dir string, catalog *kind.Catalog, o Options) error {
	values, api, err := chartInputs(catalog, o)
	if err != nil {
		return err
	}
	name, description := installationName(catalog, o), "An aggregated API server"
	if o.Webhook {
		description = "A conversion and admission webhook"
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		if _, err := os.Stat(filepath.Join(dir, apiFile)); err != nil {
			return fmt.Errorf("%q has files, and is not a chart that this command wrote: give --chart a folder of its own, such as charts/%s", dir, name)
		}
	}
	// All charts of a release share the names of their templates.
	named := strings.NewReplacer(`"part.`, `"`+name+".").Replace
	contents := map[string]string{
		"Chart.yaml":         fmt.Sprintf(chartMetadata, name, description, strings.Join(catalog.Groups(), ", "), chartVersion(o.Image)),
		"values.yaml":        string(values),
		"values.schema.json": valuesSchema,
		"templates/all.yaml": named(chartEntry),
	}
	templates, err := fs.Glob(files, "templates/*")
	for _, path := range templates {
		text, readErr := files.ReadFile(path)
		contents[path], err = named(string(text)), errors.Join(err, readErr)
	}
	// The mark of a chart goes first, so that a run that fails can be repeated.
	if err := errors.Join(err, os.MkdirAll(filepath.Join(dir, "templates"), 0o755), os.WriteFile(filepath.Join(dir, apiFile), api, 0o644)); err != nil {
		return err
	}
	for path, text := range contents {
		if err := os.WriteFile(filepath.Join(dir, path), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// chartVersion is the image's tag, if that is a semantic version.
func chartVersion(image string) string {
	name, _, _ := strings.Cut(image, "@")
	if tag, err := version.ParseSemantic(name[strings.LastIndex(name, ":")+1:]); err == nil {
		return tag.String()
	}
	return "0.1.0"
}
