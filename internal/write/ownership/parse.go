package ownership

import (
	"hash/maphash"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// maxRecentBytes bounds what recentFields can hold on to.
const maxRecentBytes = 8 << 10

// recentFields has sets that were parsed lately. A manager tends to own the same
// fields at each write, and in each of its objects.
type recentFields [32]atomic.Pointer[parsedFields]

var fieldsSeed = maphash.MakeSeed()

// parsedFields is shared, so its set must not be changed in place.
type parsedFields struct {
	version, text string
	fields        *fieldpath.Set
	// reconciled is set if fields differs from text, as a later schema has made a list atomic.
	reconciled bool
}

func (t *Tracker) parseFields(version string, encoded *metav1.FieldsV1) (*parsedFields, error) {
	text := encoded.GetRawBytes()
	slot := &t.recent[maphash.Bytes(fieldsSeed, text)%uint64(len(t.recent))]
	if known := slot.Load(); known != nil && known.version == version && known.text == string(text) {
		return known, nil
	}
	parsed := &parsedFields{version: version, text: string(text), fields: fieldpath.NewSet()}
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
	if len(text) <= maxRecentBytes {
		slot.Store(parsed)
	}
	return parsed, nil
}
