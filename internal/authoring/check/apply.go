package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/support/treediff"
)

// ownedLabel is a field that the author owns and that has one path at every version of any kind.
const ownedLabel = "strata.dev/check"

// checkApply has the author apply the sample. A visitor who then agrees with it,
// by an apply and by a put, must take nothing from the author; one who
// disagrees must get a conflict.
func (t *sampleRun) checkApply(ctx context.Context, v *version) (string, error) {
	name, err := t.applyCopy(ctx)
	if err != nil {
		return "", err
	}
	agree := func(read *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		obj := manifest(read)
		delete(obj.Object, "status")
		obj.SetAnnotations(nil)
		obj.SetName(name)
		obj.SetResourceVersion(read.GetResourceVersion())
		return t.client(v).Apply(ctx, name, obj, metav1.ApplyOptions{FieldManager: visitor})
	}
	if err := t.keepsOwnership(ctx, v, name, agree); err != nil && strings.Contains(err.Error(), "duplicate entries for key") {
		return "", untestedf("the sample repeats an item of a list that has keys at this version, which no apply can state: use a sample that does not (%w)", err)
	} else if err != nil {
		return "", fmt.Errorf("an apply of the same values by another manager: %w", err)
	}
	if err := t.keepsOwnership(ctx, v, name, t.put(ctx, v, nil)); err != nil {
		return "", fmt.Errorf("an unchanged write-back by another manager: %w", err)
	}
	remark := ""
	if len(t.takenOverOnWrite) > 0 {
		remark = "not counted, as even a write-back at the sample's version takes them over: " + strings.Join(t.takenOverOnWrite, ", ")
	}
	return remark, t.conflicts(ctx, v, name)
}

func (t *sampleRun) applyCopy(ctx context.Context) (string, error) {
	obj := manifest(t.sample)
	delete(obj.Object, "status")
	if err := unstructured.SetNestedField(obj.Object, author, "metadata", "labels", ownedLabel); err != nil {
		return "", err
	}
	err := t.workspace.create(ctx, t.home, obj, func(ctx context.Context) error {
		_, err := t.client(t.home).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: author})
		return err
	})
	if err != nil {
		return "", fmt.Errorf("an apply of the sample: %w", err)
	}
	return obj.GetName(), nil
}

func (t *sampleRun) keepsOwnership(ctx context.Context, v *version, name string, send write) error {
	e, err := t.observe(ctx, v, name, send)
	if err != nil {
		return err
	}
	if err := t.losses(e).err(); err != nil {
		return err
	}
	before, err := fieldsOf(e.before, author, metav1.ManagedFieldsOperationApply)
	if err != nil {
		return err
	}
	if before.Empty() {
		return errors.New("the first manager owns nothing that it applied")
	}
	after, err := fieldsOf(e.after, author, metav1.ManagedFieldsOperationApply)
	if err != nil {
		return err
	}
	taken, err := fieldsOf(e.after, visitor, metav1.ManagedFieldsOperationUpdate)
	if err != nil {
		return err
	}
	var disowned []string
	for path := range before.Difference(after).Leaves().All() {
		switch name := strings.TrimPrefix(path.String(), "."); {
		case v == t.home && taken.Has(path):
			t.takenOverOnWrite = append(t.takenOverOnWrite, name)
		case !slices.Contains(t.takenOverOnWrite, name):
			disowned = append(disowned, name)
		}
	}
	if len(disowned) > 0 {
		return errors.New("lost the owner of " + strings.Join(disowned, ", "))
	}
	return nil
}

func fieldsOf(obj *unstructured.Unstructured, manager string, operation metav1.ManagedFieldsOperationType) (*fieldpath.Set, error) {
	owned := fieldpath.NewSet()
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager == manager && entry.Operation == operation && entry.FieldsV1 != nil {
			text, err := entry.FieldsV1.MarshalJSON()
			if err != nil {
				return nil, err
			}
			return owned, owned.FromJSON(bytes.NewReader(text))
		}
	}
	return owned, nil
}

func (t *sampleRun) conflicts(ctx context.Context, v *version, name string) error {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(v.groupVersion.WithKind(v.resource.Kind))
	obj.SetName(name)
	obj.SetLabels(map[string]string{ownedLabel: visitor})
	_, err := t.client(v).Apply(ctx, name, obj, metav1.ApplyOptions{FieldManager: visitor})
	switch {
	case err == nil:
		return fmt.Errorf("another manager changed %s without a conflict", treediff.Child("metadata.labels", ownedLabel))
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		return nil
	default:
		return fmt.Errorf("an apply that should conflict: %w", err)
	}
}
