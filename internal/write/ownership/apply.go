package ownership

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/fieldtree"
	"github.com/strata/strata/internal/support/jsontree"
)

// An apply takes two steps, with the restoring of hidden fields between them. Say that the object
// is {size: 1, image: a, paused: true}, that A applied size and image, and that B owns paused.
// A now applies {size: 2, paused: false}:
//
//	Merge prunes image, which A no longer states, and merges: {size: 2, paused: false}
//	Record finds that B's paused has changed. That is a conflict, unless A forces it.
//	If A does, it owns size and paused, and B's entry is dropped as it is empty.

// Apply is one server-side apply.
type Apply struct {
	Actor
	// Config is the applied object at the actor's version, without carriers.
	Config *unstructured.Unstructured
	Force  bool
	// Recording is set for an apply that kube-apiserver has run first. It takes the place of Force.
	Recording *Recording
}

// Merge is an apply that is pruned and merged, but not yet recorded.
type Merge struct {
	// View is the merged view, with defaults. What it cannot show comes from Base.
	View kind.Object
	Base *kind.Views
	// Claimed are the fields that the configuration states.
	Claimed *fieldpath.Set

	tracker *Tracker
	apply   Apply
	live    *fieldtree.Object
	ledger  *ledger
	applier *entry
	pruning *pruning
	pruned  pruned
}

// Merge begins an apply. before has no hub on create.
func (t *Tracker) Merge(before *kind.Views, a Apply) (*Merge, error) {
	config, err := t.typedConfig(a.Config, a.Version)
	if err != nil {
		return nil, t.misfit(a.Version, err)
	}
	claimed, err := config.ToFieldSet()
	if err != nil {
		return nil, t.misfit(a.Version, err)
	}
	m := &Merge{Claimed: claimed.Difference(unowned), tracker: t, apply: a, live: fieldtree.Of(t.kind, before)}
	if m.ledger, err = t.ledgerForApply(m.live, a.Version); err != nil {
		return nil, err
	}
	m.applier = m.ledger.entryOf(a.Actor, metav1.ManagedFieldsOperationApply)
	if m.pruning, err = planPruning(m.live, m.ledger, m.applier, fieldtree.Holding{Version: a.Version, Owned: m.Claimed, Applied: m.Claimed}); err != nil {
		return nil, err
	}
	if m.pruned, err = m.pruning.run(); err != nil {
		return nil, err
	}
	m.Base = m.pruned.base.Views
	merged, err := m.pruned.start.Merge(config)
	if err != nil {
		return nil, t.misfit(a.Version, err)
	}
	if m.View, err = t.kind.FromMerged(merged, a.Version); err != nil {
		return nil, t.misfit(a.Version, err)
	}
	if jsontree.Contains(fieldsOf(merged), isEmptyContainer) {
		// An empty value that storing drops would make each repeat of this apply a change.
		m.View = asStored(t.kind, m.View, a.Version)
	}
	t.kind.Default(m.View)
	return m, nil
}

func isEmptyContainer(value any) bool { return jsontree.IsContainer(value) && jsontree.Len(value) == 0 }

// asStored returns a view as it would come back from its JSON. A view that would
// not come back with the same values stays as it is, for the write's own check to refuse.
func asStored(k *kind.Kind, view kind.Object, version string) kind.Object {
	if content, err := k.Typed(view, version); err == nil {
		if stored, err := k.FromMerged(content, version); err == nil && k.SameContent(view, stored) {
			return stored
		}
	}
	return view
}

// Record gives the object that an apply results in its managedFields, unless
// there is a conflict. It returns what the applier may not expect.
func (m *Merge) Record(after *kind.Views) (warnings []string, err error) {
	a, applied := m.apply, newChange(m.tracker.kind, m.live.Views, after)
	conflicts, err := m.ledger.take(applied, m.applier)
	if err != nil {
		return nil, err
	}
	byKubectl := a.Manager == kubectlManager && a.Subresource == "" && m.live.Hub != nil
	if len(conflicts) > 0 && !a.Force {
		if conflicts, err = m.withoutExcusedRemovals(conflicts, applied); err != nil {
			return nil, err
		}
		if byKubectl {
			conflicts = m.tracker.withoutClientSideConflicts(conflicts, m.live.Views)
		}
		if a.Recording != nil {
			if err := a.Recording.refuseUnseen(conflicts); err != nil {
				return nil, err
			}
		} else if len(conflicts) > 0 {
			return nil, conflictError(conflicts, a.Version)
		}
	}
	seen, err := applied.at(a.Version)
	if err != nil {
		return nil, err
	}
	if warnings, err = m.pruning.warnings(m.pruned, applied); err != nil {
		return nil, err
	}
	m.applier.set(m.Claimed)
	if m.applier.edited || m.applier.version != a.Version || !seen.IsSame() {
		m.applier.touch()
	}
	m.applier.version = a.Version
	entries, err := m.ledger.close()
	if err != nil {
		return nil, err
	}
	after.Hub.SetManagedFields(entries)
	if byKubectl {
		return warnings, refreshLastApplied(after.Hub, a.Config)
	}
	return warnings, nil
}

// ledgerForApply opens an object's ledger, and gives it an owner for all its fields if it has none.
func (t *Tracker) ledgerForApply(live *fieldtree.Object, version string) (*ledger, error) {
	if live.Hub == nil {
		return t.openLedger(nil)
	}
	l, err := t.openLedger(live.Hub.GetManagedFields())
	if err != nil || len(live.Hub.GetManagedFields()) > 0 {
		return l, err
	}
	return l, l.resumeTracking(live, version)
}

// resumeTracking gives every field to before-first-apply: in one entry if some
// version shows them all, and else at the first version that shows each.
func (l *ledger) resumeTracking(live *fieldtree.Object, applied string) error {
	versions := []string{applied}
	for _, version := range live.Kind.VersionNames() {
		if version != applied {
			versions = append(versions, version)
		}
	}
	creation := newChange(live.Kind, live.Kind.Views(nil), live.Views)
	for _, version := range versions {
		hides, err := live.HidesSomething(version)
		if err != nil {
			return err
		}
		if !hides {
			return l.recordUpdate(creation, Actor{Manager: beforeFirstApply, Version: version})
		}
	}
	if err := l.recordUpdate(creation, Actor{Manager: beforeFirstApply, Version: applied}); err != nil {
		return err
	}
	for i, version := range versions[1:] {
		view, err := live.Tree(version)
		if err != nil {
			return err
		}
		fields := view.Fields
		for _, earlier := range versions[:i+1] {
			if fields, err = live.HiddenAt(earlier, version, fields); err != nil {
				return err
			}
		}
		for _, item := range fieldtree.WithRole(fields, fieldtree.RoleItem) {
			fields = append(fields, fieldtree.WithRole(item.Children, fieldtree.RoleKey)...)
		}
		e := l.entryOf(Actor{Manager: beforeFirstApply, Version: version}, metav1.ManagedFieldsOperationUpdate)
		e.set(fieldtree.PathsOf(fields).Difference(unowned))
		e.touch()
	}
	return nil
}

// CheckFit refuses an applied object with an unknown field or a value of the wrong type.
func (t *Tracker) CheckFit(config *unstructured.Unstructured, version string) error {
	if _, err := t.typedConfig(config, version); err != nil {
		return t.misfit(version, err)
	}
	return nil
}

func (t *Tracker) typedConfig(config *unstructured.Unstructured, version string) (*typed.TypedValue, error) {
	if t.kind.Version(version) == nil {
		return nil, fmt.Errorf("there is no version %q", version)
	}
	empty, err := t.kind.Empty(version)
	if err != nil {
		return nil, err
	}
	return typed.AsTyped(value.NewValueInterface(config.Object), empty.Schema(), empty.TypeRef())
}

func (t *Tracker) misfit(version string, cause error) error {
	return apierrors.NewBadRequest(fmt.Sprintf("the applied object does not fit the schema of %s %s: %v", t.kind.GroupVersion(version), t.kind.Name, cause))
}
