// Package ownership keeps metadata.managedFields, and runs server-side apply,
// for a kind whose versions show different fields.
//
// The field manager of k8s.io/apiserver converts half-pruned objects from one
// manager's version to the next, and takes a carrier for an ordinary annotation.
// That brings pruned fields back and strips hidden fields of their owners. Here
// the whole object is worked out first, and each manager is then judged by what
// changed in its own version's view, which never includes a carrier. Merging,
// comparing and field sets are those of structured-merge-diff.
//
// Only pruning must know which fields of two versions are the same field, and
// only if an applier gives up something that a manager at another version may
// hold. Package fieldtree tells it. No version is taken to show more than another.
package ownership

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/strata/strata/internal/kind"
)

// Tracker tracks the field ownership of one kind.
type Tracker struct {
	kind *kind.Kind
	// parsed has the *parsedFields of each encodedFields that was read lately.
	parsed *lru.Cache
	// translations has a *fieldpath.Set for each translationKey that MoveManagers has met lately.
	translations *lru.Cache
}

// Actor is the maker of a write.
type Actor struct {
	Manager, Version, Subresource string
}

// NewTracker returns a tracker.
func NewTracker(k *kind.Kind) (*Tracker, error) {
	return &Tracker{kind: k, parsed: lru.New(maxCachedSets), translations: lru.New(maxCachedSets)}, k.Prepare()
}

// Update returns the entries that follow from a write other than an apply.
// before has no hub on create.
func (t *Tracker) Update(before, after *kind.Views, entries []metav1.ManagedFieldsEntry, actor Actor) ([]metav1.ManagedFieldsEntry, error) {
	if before.Hub != nil && len(entries) == 0 {
		// Its owners were cleared on purpose; the next apply resumes tracking.
		return nil, nil
	}
	l, err := t.openLedger(entries)
	if err != nil {
		return nil, err
	}
	if err := l.recordUpdate(newChange(t.kind, before, after), actor); err != nil {
		return nil, err
	}
	return l.close()
}
