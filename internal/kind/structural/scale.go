package structural

import (
	"errors"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
)

func (v *version) scale(paths *apiextensionsv1.CustomResourceSubresourceScale) *kind.Scale {
	if paths == nil {
		return nil
	}
	return &kind.Scale{
		ReplicasPath: strings.TrimPrefix(paths.SpecReplicasPath, "."),
		Get:          func(hub kind.Object) (kind.Replicas, error) { return v.replicas(hub, paths) },
		Set:          func(hub kind.Object, count int32) (kind.Object, error) { return v.scaled(hub, paths, count) },
	}
}

func splitPath(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func (v *version) replicas(hub kind.Object, paths *apiextensionsv1.CustomResourceSubresourceScale) (replicas kind.Replicas, err error) {
	content := v.content(hub)
	desired, found, desiredErr := unstructured.NestedInt64(content, splitPath(paths.SpecReplicasPath)...)
	if found {
		replicas.Desired = new(int32(desired))
	}
	observed, _, observedErr := unstructured.NestedInt64(content, splitPath(paths.StatusReplicasPath)...)
	replicas.Observed = int32(observed)
	if paths.LabelSelectorPath != nil && *paths.LabelSelectorPath != "" {
		replicas.Selector, _, err = unstructured.NestedString(content, splitPath(*paths.LabelSelectorPath)...)
	}
	return replicas, errors.Join(desiredErr, observedErr, err)
}

func (v *version) scaled(hub kind.Object, paths *apiextensionsv1.CustomResourceSubresourceScale, count int32) (kind.Object, error) {
	old := v.model.kind.Views(hub)
	view, err := old.At(v.gvk.Version)
	if err != nil {
		return nil, err
	}
	body := &view.(*View).Body
	body.content = runtime.DeepCopyJSON(body.content)
	if err := unstructured.SetNestedField(body.content, int64(count), splitPath(paths.SpecReplicasPath)...); err != nil {
		return nil, err
	}
	// A parent that the count has brought with it gets its defaults.
	v.model.Default(view)
	return v.model.Replace(view, v.gvk.Version, old)
}
