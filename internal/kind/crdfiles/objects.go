package crdfiles

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	yamlv3 "go.yaml.in/yaml/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/convert"
)

const crdKind = "CustomResourceDefinition"

// object is a document, or an item of a List. At most one of crd, conversion and problem is set.
type object struct {
	file, givenPath string
	kind, name      string
	// crd is JSON, and node parses it with its lines.
	crd        []byte
	node       func() (*yamlv3.Node, error)
	conversion *yamlv3.Node
	problem    string
}

func (o object) mistake(field, format string, args ...any) Mistake {
	return Mistake{File: o.file, CRD: o.name, Field: field, Message: fmt.Sprintf(format, args...)}
}

func (d Document) objects() []object {
	data, err := d.JSON()
	if err != nil {
		return []object{{file: d.name, givenPath: d.givenPath, problem: err.Error()}}
	}
	return d.classify(data, metav1.TypeMeta{}, d.Node)
}

// classify finds what a JSON value is. The items of a typed list may leave their type to it.
func (d Document) classify(data []byte, implied metav1.TypeMeta, node func() (*yamlv3.Node, error)) []object {
	if bytes.Equal(data, []byte("null")) {
		return nil
	}
	var head struct {
		metav1.TypeMeta
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
		Items []json.RawMessage `json:"items"`
	}
	// What does not fit is of another kind, or is reported when it is decoded.
	_ = kjson.UnmarshalCaseSensitivePreserveInts(data, &head)
	o := object{file: d.name, givenPath: d.givenPath, kind: cmp.Or(head.Kind, implied.Kind, "with no kind"), name: head.Metadata.Name}
	apiVersion := cmp.Or(head.APIVersion, implied.APIVersion)
	switch {
	case o.kind == "List" || o.kind == crdKind+"List":
		var items []object
		node := sync.OnceValues(node)
		for i, item := range head.Items {
			implied := metav1.TypeMeta{APIVersion: apiVersion, Kind: strings.TrimSuffix(o.kind, "List")}
			items = append(items, d.classify(item, implied, func() (*yamlv3.Node, error) { return itemNode(node, i) })...)
		}
		return items
	case o.kind == crdKind && apiVersion == apiextensionsv1.SchemeGroupVersion.String():
		o.crd, o.node = data, node
	case o.kind == crdKind:
		o.problem = fmt.Sprintf("apiVersion is %q, which Kubernetes does not serve: write the CRD as %s", apiVersion, apiextensionsv1.SchemeGroupVersion)
	case o.kind == convert.Kind && apiVersion == convert.APIVersion:
		var err error
		if o.conversion, err = node(); err != nil {
			o.problem = err.Error()
		}
	case strings.HasPrefix(apiVersion, "strata.dev/") || o.kind == convert.Kind && !strings.Contains(apiVersion, "."):
		o.problem = fmt.Sprintf("apiVersion %q has no kind %q: write apiVersion: %s and kind: %s", apiVersion, head.Kind, convert.APIVersion, convert.Kind)
		if root, err := node(); err == nil {
			o.problem = fmt.Sprintf("line %d: %s", root.Line, o.problem)
		}
	}
	return []object{o}
}

// nameLine returns the line of a document's metadata.name.
func nameLine(document *yamlv3.Node) int {
	var parts struct{ Metadata struct{ Name yamlv3.Node } }
	// A document that does not decode so is reported as a mistake elsewhere.
	_ = document.Decode(&parts)
	return cmp.Or(parts.Metadata.Name.Line, document.Line)
}

func itemNode(list func() (*yamlv3.Node, error), i int) (*yamlv3.Node, error) {
	node, err := list()
	if err != nil {
		return nil, err
	}
	var parts struct{ Items []yamlv3.Node }
	if err := node.Decode(&parts); err != nil {
		return nil, err
	}
	if i >= len(parts.Items) {
		return nil, fmt.Errorf("line %d: the List has no item %d", node.Line, i)
	}
	return cmp.Or(parts.Items[i].Alias, &parts.Items[i]), nil
}
