package codegen

import (
	"bytes"
	"fmt"
	"go/format"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// schemaPrinter is a program that prints the generated models as OpenAPI v2.
const schemaPrinter = `package main

import (
	"encoding/json"
	"os"

	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	openapi %q
)

func main() {
	var doc spec.Swagger
	doc.Swagger, doc.Paths, doc.Definitions = "2.0", &spec.Paths{}, spec.Definitions{}
	doc.Info = &spec.Info{InfoProps: spec.InfoProps{Title: "models", Version: "0"}}
	ref := func(name string) spec.Ref { return spec.MustCreateRef("#/definitions/" + name) }
	for name, model := range openapi.GetOpenAPIDefinitions(ref) {
		doc.Definitions[name] = model.Schema
		if v2, ok := model.Schema.Extensions[common.ExtensionV2Schema].(spec.Schema); ok {
			doc.Definitions[name] = v2
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(doc); err != nil {
		panic(err)
	}
}
`

func (r *run) clientCode() error {
	if len(r.clients) == 0 {
		return nil
	}
	schema, err := r.writeSchema()
	if err != nil {
		return err
	}
	if err := r.generate(generators+"applyconfiguration-gen", r.clients, append(r.output("applyconfiguration"), "--openapi-schema", schema)...); err != nil {
		return err
	}
	flags := append(r.output("clientset"),
		"--clientset-name", "versioned",
		"--apply-configuration-package", r.outputPackage("applyconfiguration"),
		"--prefers-protobuf="+strconv.FormatBool(slices.Equal(r.clients, r.protobuf)),
		"--input-base", "")
	for _, pkg := range r.clients {
		flags = append(flags, "--input", pkg)
	}
	if err := r.generate(generators+"client-gen", nil, flags...); err != nil {
		return err
	}
	if err := r.useStandardScale(); err != nil {
		return err
	}
	if err := r.generate(generators+"lister-gen", r.clients, r.output("listers")...); err != nil {
		return err
	}
	return r.generate(generators+"informer-gen", r.clients, append(r.output("informers"),
		"--versioned-clientset-package", r.outputPackage("clientset/versioned"),
		"--listers-package", r.outputPackage("listers"))...)
}

// writeSchema saves the models for applyconfiguration-gen, which needs them for
// the Extract functions and for apply in the fake clientset.
func (r *run) writeSchema() (string, error) {
	// The program lies inside the module, as the output folder may be internal.
	dir, err := os.MkdirTemp(r.out, "schema")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program := filepath.Join(dir, "main.go")
	if err := os.WriteFile(program, fmt.Appendf(nil, schemaPrinter, r.outputPackage("openapi")), 0o600); err != nil {
		return "", err
	}
	schema, err := goOutput("run", program)
	if err != nil {
		return "", err
	}
	name := filepath.Join(r.scratch, "models.json")
	return name, os.WriteFile(name, schema, 0o600)
}

// useStandardScale points ApplyScale at client-go's apply configuration for
// Scale. client-gen looks for it among the API's own, and has no flag for this.
func (r *run) useStandardScale() error {
	own := []byte(strconv.Quote(r.outputPackage("applyconfiguration/autoscaling/v1")))
	standard := []byte(`"k8s.io/client-go/applyconfigurations/autoscaling/v1"`)
	return eachGenerated(filepath.Join(r.out, "clientset"), func(name string, text []byte) error {
		text, err := format.Source(bytes.ReplaceAll(text, own, standard))
		if err != nil {
			return err
		}
		return os.WriteFile(name, text, 0o644)
	})
}
