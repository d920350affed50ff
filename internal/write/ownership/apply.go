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
)

// Apply is one server-side apply.
type Apply struct {
	Actor
	// Config is the applied object at the actor's version, without carriers.
	Config *unstructured.Unstructured
	Force  bool
}

// Merge is an apply that is pruned and merged, but not yet recorded.
type Merge struct {
	// View is the merged view, with defaults. What it cannot show comes from Base.
	View kind.Object
	Base *kind.Views
	// Claimed are the fields that the configuration states.
	Claimed *fieldpath.Set

	apply   Apply
	before  *kind.Views
	ledger  *ledger
	applier *entry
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
	claimed = claimed.Difference(unowned)

	l, err := t.ledgerForApply(before, a.Version)
	if err != nil {
		return nil, err
	}
	applier := l.entryOf(a.Actor, metav1.ManagedFieldsOperationApply)
	p, err := prune(l, before, applier, a.Version, claimed)
	if err != nil {
		return nil, err
	}
	merged, err := p.start.Merge(config)
	if err != nil {
		return nil, t.misfit(a.Version, err)
	}
	view, err := t.kind.FromTyped(merged, a.Version)
	if err != nil {
		return nil, t.misfit(a.Version, err)
	}
	t.kind.Default(view)
	base := before
	if p.base != before.Hub {
		base = t.kind.Views(p.base)
	}
	return &Merge{View: view, Base: base, Claimed: claimed, apply: a, before: before, ledger: l, applier: applier, pruned: p}, nil
}

// Record gives the object that an apply results in its managedFields, unless
// there is a conflict. It returns what the applier may not expect.
func (m *Merge) Record(after *kind.Views) (warnings []string, err error) {
	t, a, l, applier, p, before, obj := m.ledger.tracker, m.apply, m.ledger, m.applier, m.pruned, m.before, after.Hub
	c := newChange(before, after)
	conflicts, err := l.take(c, applier)
	if err != nil {
		return nil, err
	}
	if conflicts, err = t.withoutExcusedRemovals(conflicts, c, p, a.Version); err != nil {
		return nil, err
	}
	byKubectl := a.Manager == kubectlManager && a.Subresource == "" && before.Hub != nil
	if byKubectl && len(conflicts) > 0 {
		conflicts = t.withoutClientSideConflicts(conflicts, before)
	}
	if len(conflicts) > 0 && !a.Force {
		return nil, conflictError(conflicts, a.Version)
	}
	seen, err := c.at(a.Version)
	if err != nil {
		return nil, err
	}
	if warnings, err = t.surprises(p, c, applier.version, a.Version); err != nil {
		return nil, err
	}
	applier.set(m.Claimed)
	if applier.edited || applier.version != a.Version || !seen.IsSame() {
		applier.touch()
	}
	applier.version = a.Version
	entries, err := l.close()
	if err != nil {
		return nil, err
	}
	obj.SetManagedFields(entries)
	if byKubectl {
		return warnings, refreshLastApplied(obj, a.Config)
	}
	return warnings, nil
}

// ledgerForApply opens an object's ledger, and brings it up to date with what
// only an apply cares about.
func (t *Tracker) ledgerForApply(live *kind.Views, version string) (*ledger, error) {
	if live.Hub == nil {
		return t.openLedger(nil)
	}
	l, err := t.openLedger(live.Hub.GetManagedFields())
	if err != nil {
		return nil, err
	}
	if len(live.Hub.GetManagedFields()) == 0 {
		if err := l.recordUpdate(newChange(t.kind.Views(nil), live), Actor{Manager: beforeFirstApply, Version: version}); err != nil {
			return nil, err
		}
	}
	for _, e := range l.entries {
		e.APIVersion = t.kind.GroupVersion(e.version).String()
		// A later build may have made a list atomic.
		reconciled, err := typed.ReconcileFieldSetWithSchema(e.fields, t.empty[e.version])
		if err != nil {
			return nil, err
		}
		if reconciled != nil {
			e.set(reconciled)
		}
	}
	return l, nil
}

func (t *Tracker) typedConfig(config *unstructured.Unstructured, version string) (*typed.TypedValue, error) {
	empty := t.empty[version]
	if empty == nil {
		return nil, fmt.Errorf("there is no version %q", version)
	}
	return typed.AsTyped(value.NewValueInterface(config.Object), empty.Schema(), empty.TypeRef())
}

func (t *Tracker) misfit(version string, cause error) error {
	return apierrors.NewBadRequest(fmt.Sprintf("the applied object does not fit the schema of %s %s: %v", t.kind.GroupVersion(version), t.kind.Name, cause))
}

// withParents adds to set the named fields that its members lie in.
func (t *Tracker) withParents(set *fieldpath.Set, version string) *fieldpath.Set {
	return set.EnsureNamedFieldsAreMembers(t.empty[version].Schema(), t.empty[version].TypeRef())
}
