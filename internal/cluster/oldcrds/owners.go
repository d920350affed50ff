package oldcrds

import (
	"bytes"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var versionsField = fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "versions"))

// WithoutOwnersOfVersions returns a CRD's managedFields with no owner for its list of
// versions. That list is atomic, and an unserved one differs from every copy in a
// chart, so a server-side apply of such a copy would conflict with any other owner.
func WithoutOwnersOfVersions(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	return WithoutOwnersOf(entries, versionsField)
}

// WithoutOwnersOf returns managedFields in which nobody owns the given fields, or anything beneath them.
func WithoutOwnersOf(entries []metav1.ManagedFieldsEntry, fields *fieldpath.Set) (kept []metav1.ManagedFieldsEntry) {
	for _, entry := range entries {
		owned := &fieldpath.Set{}
		if entry.FieldsV1 == nil || owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil || owned.RecursiveDifference(fields).Equals(owned) {
			kept = append(kept, entry)
		} else if rest := owned.RecursiveDifference(fields); !rest.Empty() {
			text, _ := rest.ToJSON() // It was read from JSON.
			entry.FieldsV1 = metav1.NewFieldsV1(string(text))
			kept = append(kept, entry)
		}
	}
	if len(kept) == 0 && len(entries) > 0 {
		// An empty list would mean "as they are".
		return []metav1.ManagedFieldsEntry{{}}
	}
	return kept
}

func disownVersions(c *crd) []PatchOp {
	if kept := WithoutOwnersOfVersions(c.ManagedFields); !reflect.DeepEqual(kept, c.ManagedFields) {
		return []PatchOp{Set("/metadata/managedFields", kept)}
	}
	return nil
}
