package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// maxFileBytes is several times the largest object that a cluster accepts.
const maxFileBytes = 16 << 20

// ReadSamples returns the objects in a YAML or JSON stream, with lists opened.
func ReadSamples(r io.Reader) ([]*unstructured.Unstructured, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator)), maxFileBytes+1))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return nil, errors.New("it is not UTF-8 text: save it as UTF-8")
	} else if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB: keep one object of each kind", maxFileBytes>>20)
	}
	var samples []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), len(text))
	for number := 1; ; number++ {
		objects, err := readDocument(decoder)
		if err == io.EOF {
			break
		} else if err != nil {
			return nil, fmt.Errorf("document %d: %s", number, escapeControls(err.Error()))
		}
		samples = append(samples, objects...)
	}
	if len(samples) == 0 {
		return nil, errors.New("it holds no object: give a manifest, or the output of kubectl get -o yaml")
	}
	return samples, nil
}

func readDocument(decoder *yaml.YAMLOrJSONDecoder) ([]*unstructured.Unstructured, error) {
	var document json.RawMessage
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	if len(document) == 0 || string(document) == "null" {
		return nil, nil
	}
	var content map[string]any
	if document[0] != '{' {
		return nil, errors.New("it is not an object: it needs the keys apiVersion and kind")
	}
	if err := yaml.Unmarshal(document, &content); err != nil {
		return nil, err
	}
	return unwrap(&unstructured.Unstructured{Object: content})
}

// unwrap returns obj, or its items if it is a list.
func unwrap(obj *unstructured.Unstructured) (objects []*unstructured.Unstructured, err error) {
	if obj.GetAPIVersion() == "" || obj.GetKind() == "" {
		return nil, errors.New("an object lacks apiVersion or kind: add both")
	}
	if _, err := schema.ParseGroupVersion(obj.GetAPIVersion()); err != nil {
		return nil, fmt.Errorf("apiVersion %q is not GROUP/VERSION", obj.GetAPIVersion())
	}
	itemKind, namedList := strings.CutSuffix(obj.GetKind(), "List")
	if !namedList || !obj.IsList() {
		return []*unstructured.Unstructured{obj}, nil
	}
	err = obj.EachListItem(func(element runtime.Object) error {
		item := element.(*unstructured.Unstructured)
		// The items of a built-in kind's own list do not repeat their type.
		if item.GetAPIVersion() == "" && item.GetKind() == "" {
			item.SetAPIVersion(obj.GetAPIVersion())
			item.SetKind(itemKind)
		}
		inner, err := unwrap(item)
		objects = append(objects, inner...)
		return err
	})
	return objects, err
}

// manifest returns a copy of obj without the metadata that ties it to one place
// and time: its name, owners, finalizers and all that a server fills in.
func manifest(obj *unstructured.Unstructured) *unstructured.Unstructured {
	duplicate := obj.DeepCopy()
	original, _ := duplicate.Object["metadata"].(map[string]any)
	kept := map[string]any{}
	for _, key := range []string{"labels", "annotations"} {
		if original[key] != nil {
			kept[key] = original[key]
		}
	}
	duplicate.Object["metadata"] = kept
	return duplicate
}
