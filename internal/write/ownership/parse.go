package ownership

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// These bound the memory of each of a Tracker's caches.
const (
	maxCachedSets     = 128
	maxCachedSetBytes = 8 << 10
)

// encodedFields is the FieldsV1 of an entry, with its version.
type encodedFields struct{ version, text string }

// parsedFields is shared, so its set must not be changed in place.
type parsedFields struct {
	fields *fieldpath.Set
	// reconciled is set if fields differs from its text, as a later schema has made a list atomic.
	reconciled bool
}

// parseFields keeps its recent results, as a manager tends to own the same fields at each write and in each of its objects.
func (t *Tracker) parseFields(version string, encoded *metav1.FieldsV1) (*parsedFields, error) {
	key := encodedFields{version, string(encoded.GetRawBytes())}
	if known, found := t.parsed.Get(key); found {
		return known.(*parsedFields), nil
	}
	parsed := &parsedFields{fields: fieldpath.NewSet()}
	if err := parsed.fields.FromJSON(encoded.GetRawReader()); err != nil {
		return nil, err
	}
	empty, err := t.kind.Empty(version)
	if err != nil {
		return nil, err
	}
	reconciled, err := typed.ReconcileFieldSetWithSchema(parsed.fields, empty)
	if err != nil {
		return nil, err
	}
	if reconciled != nil && !reconciled.Equals(parsed.fields) {
		parsed.fields, parsed.reconciled = reconciled, true
	}
	if len(key.text) <= maxCachedSetBytes {
		t.parsed.Add(key, parsed)
	}
	return parsed, nil
}
