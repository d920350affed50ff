package check

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

func named(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()}
}

func (t *sampleRun) checkGet(ctx context.Context, v *version) (string, error) {
	created, err := t.newCopy(ctx)
	if err != nil {
		return "", err
	}
	got, err := t.client(v).Get(ctx, created.GetName(), metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return "", answersIn(v, got)
}

func (t *sampleRun) checkList(ctx context.Context, v *version) (string, error) {
	created, err := t.newCopy(ctx)
	if err != nil {
		return "", err
	}
	list, err := t.client(v).List(ctx, named(created.GetName()))
	if err != nil {
		return "", err
	}
	if err := answersIn(v, list); err != nil {
		return "", err
	}
	for i := range list.Items {
		if list.Items[i].GetName() == created.GetName() {
			return "", t.matchesGet(ctx, v, &list.Items[i])
		}
	}
	return "", errors.New("the list lacks an object that exists")
}

func (t *sampleRun) checkWatch(ctx context.Context, v *version) (string, error) {
	created, err := t.newCopy(ctx)
	if err != nil {
		return "", err
	}
	watcher, err := t.client(v).Watch(ctx, named(created.GetName()))
	if err != nil {
		return "", err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		if seen, ok := event.Object.(*unstructured.Unstructured); ok && seen.GetName() == created.GetName() {
			return "", t.matchesGet(ctx, v, seen)
		}
	}
	return "", errors.New("the watch ended without an event for an object that exists")
}

func answersIn(v *version, obj runtime.Object) error {
	if got := obj.GetObjectKind().GroupVersionKind().GroupVersion(); got != v.groupVersion {
		return fmt.Errorf("the answer is in %s, not in %s", got, v.groupVersion)
	}
	return nil
}

// matchesGet catches an answer that has the right label and another version's content.
func (t *sampleRun) matchesGet(ctx context.Context, v *version, seen *unstructured.Unstructured) error {
	if err := answersIn(v, seen); err != nil {
		return err
	}
	got, err := t.client(v).Get(ctx, seen.GetName(), metav1.GetOptions{})
	// A failing get has its own row, and a later revision proves nothing.
	if err != nil || got.GetResourceVersion() != seen.GetResourceVersion() {
		return nil
	}
	if err := compareObjects(got, seen).err(); err != nil {
		return fmt.Errorf("the answer differs from that of get: %w", err)
	}
	return nil
}
