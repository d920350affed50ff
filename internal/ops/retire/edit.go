package retire

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
	"github.com/strata/strata/internal/write/ownership"
)

// maxUnowned bounds the fields that a report names.
const maxUnowned = 100

// Editor takes the version out of objects' metadata. It is safe for concurrent use.
type Editor struct {
	kind    *kind.Kind
	tracker *ownership.Tracker
	report  *Summary

	mu      sync.Mutex
	unowned sets.Set[string]
}

// NewEditor returns an editor that moves to the versions which the summary names when an object is edited.
func NewEditor(k *kind.Kind, report *Summary) (*Editor, error) {
	tracker, err := ownership.NewTracker(k)
	return &Editor{kind: k, tracker: tracker, report: report, unowned: sets.New[string]()}, err
}

// Edit edits an object of the kind whose version is retired, and reports whether it changed.
func (e *Editor) Edit(hub kind.Object) (bool, error) {
	managed := hasManagerAt(hub, e.kind.GroupVersion(e.report.Version))
	if managed {
		if err := e.moveManagers(hub); err != nil {
			return false, err
		}
	}
	owned, err := e.moveOwnerReferences(hub)
	return managed || owned, err
}

func (e *Editor) moveManagers(hub kind.Object) error {
	from, to := e.report.Version, e.report.StorageVersion
	entries, unowned, err := e.tracker.MoveManagers(hub, from, to)
	if err != nil {
		return fmt.Errorf("its field managers cannot be moved to %s: %w", to, err)
	}
	if len(unowned) > 0 {
		others := slices.DeleteFunc(e.kind.VersionNames(), func(version string) bool { return version == from || version == to })
		// A newer version that shows more is the better storage version. Versions are listed newest first.
		for _, other := range others {
			if versions := e.kind.VersionNames(); slices.Index(versions, other) > slices.Index(versions, to) {
				break
			}
			_, there, err := e.tracker.MoveManagers(hub, from, other)
			if err == nil && len(there) < len(unowned) && sets.New(unowned...).HasAll(there...) {
				return fmt.Errorf("%s cannot show fields that its managers own (%s): make %s the storage version first", to, strings.Join(unowned, ", "), other)
			}
		}
		// No one version suits all the managers better, so each goes where it keeps the most.
		if entries, unowned, err = e.tracker.MoveManagers(hub, from, to, others...); err != nil {
			return fmt.Errorf("its field managers cannot be moved from %s: %w", from, err)
		}
	}
	hub.SetManagedFields(entries)
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.unowned) < maxUnowned {
		e.unowned.Insert(unowned...)
	}
	return nil
}

// moveOwnerReferences edits an object of any kind. It moves to a served
// version, where the garbage collector can look the owner up.
func (e *Editor) moveOwnerReferences(hub kind.Object) (moved bool, _ error) {
	owners := slices.Clone(hub.GetOwnerReferences())
	for i, owner := range owners {
		if refersTo(owner, e.kind.GroupVersion(e.report.Version).WithKind(e.kind.Name)) {
			owners[i].APIVersion, moved = e.kind.GroupVersion(e.report.PreferredVersion).String(), true
		}
	}
	hub.SetOwnerReferences(owners)
	return moved, nil
}

// ReportUnowned notes the fields that the edits have left without their managers.
func (e *Editor) ReportUnowned() {
	if fields := slices.Sorted(maps.Keys(e.unowned)); len(fields) > 0 {
		e.report.Note("%s cannot show these fields, which keep their values and lose their managers: %s.", e.report.StorageVersion, printable.String(strings.Join(fields, ", ")))
	}
}
