package crd

import (
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind/quantity"
)

// Step joins two versions of a CRD in Go. [Funcs] makes one.
type Step struct {
	resource string
	bind     func(group, kind string) convert.FuncStep
}

// Funcs makes the step between two versions of the CRD named resource
// (PLURAL.GROUP). From and To are the Go types of whole objects at those versions;
// all that they need is to read and write their JSON.
//
// Each function gets a copy, with its metadata, and fills in an empty object.
// It need not keep what the other version cannot show: Strata carries whatever does
// not come back. The metadata that it sets is ignored. It must give the same
// result each time, and may run for several objects at once. If it fails or
// panics, the object is handled as when a rule fails, and loses nothing.
func Funcs[From, To any](resource, from, to string, forward func(in *From, out *To) error, backward func(in *To, out *From) error) Step {
	if forward == nil || backward == nil {
		return Step{resource: resource}
	}
	return Step{resource, func(group, kind string) convert.FuncStep {
		older, newer := schema.GroupVersionKind{Group: group, Version: from, Kind: kind}, schema.GroupVersionKind{Group: group, Version: to, Kind: kind}
		return convert.FuncStep{From: from, To: to, Forward: onContent(forward, older, newer), Backward: onContent(backward, newer, older)}
	}}
}

// onContent goes through JSON, as a conversion webhook does, so that a type's own encoding applies.
func onContent[In, Out any](run func(*In, *Out) error, source, target schema.GroupVersionKind) func(convert.Content, *metav1.ObjectMeta) (convert.Content, error) {
	return func(content convert.Content, metadata *metav1.ObjectMeta) (result convert.Content, err error) {
		whole := map[string]any{"apiVersion": source.GroupVersion().String(), "kind": source.Kind, "metadata": metadata}
		maps.Copy(whole, content)
		text, err := json.Marshal(whole)
		if err != nil {
			return nil, err
		}
		in, out := new(In), new(Out)
		err = quantity.CheckJSON(text, func(probe []byte) error { return kjson.UnmarshalCaseSensitivePreserveInts(probe, new(In)) })
		if err == nil {
			err = kjson.UnmarshalCaseSensitivePreserveInts(text, in)
		}
		if err != nil {
			return nil, fmt.Errorf("%T cannot hold the object: %w", in, err)
		}
		if typed, ok := any(out).(schema.ObjectKind); ok {
			typed.SetGroupVersionKind(target)
		}
		if err := run(in, out); err != nil {
			return nil, err
		}
		if text, err = json.Marshal(out); err != nil {
			return nil, err
		}
		if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &result); err != nil {
			return nil, err
		}
		for _, name := range []string{"apiVersion", "kind", "metadata"} {
			delete(result, name)
		}
		return result, nil
	}
}
