package references

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
)

// each visits a resource's objects, which it lists in pages.
func each[List, Item runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions, visit func(Item) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, options, func(item runtime.Object) error { return visit(item.(Item)) })
}

// eachAs visits a resource's objects as a type that has only the fields of
// interest, and so fits every version of several kinds.
func eachAs[T any](ctx context.Context, s *search, resource schema.GroupVersionResource, options metav1.ListOptions, visit func(metav1.Object, T)) error {
	return each(ctx, s.dynamic.Resource(resource).List, options, func(object *unstructured.Unstructured) error {
		var fields T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields); err != nil {
			return err
		}
		visit(object, fields)
		return nil
	})
}
