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
	// Settle turns the merged and defaulted view into the new hub object. What
	// the view cannot show comes from base, which is nil on create. claimed are
	// the fields that Config states.
	Settle func(view, base kind.Object, claimed *fieldpath.Set) (kind.Object, error)
	// Warn, if set, is told what the applier may not expect.
	Warn func(messages ...string)
}

// Apply returns the object that results from an apply, with its managedFields.
// old is nil on create. A conflict is returned together with the object that
// forcing it would give.
func (t *Tracker) Apply(old kind.Object, a Apply) (kind.Object, error) {
	config, err := t.typedConfig(a.Config, a.Version)
	if err != nil {
		return nil, t.misfit(a.Version, err)
	}
	claimed, err := config.ToFieldSet()
	if err != nil {
		return nil, t.misfit(a.Version, err)
	}
	claimed = claimed.Difference(unowned)

	before := t.snapshot(old)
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
	view, err := t.structured(merged, a.Version)
	if err != nil {
		return nil, t.misfit(a.Version, err)
	}
	t.kind.Default(view)
	obj, err := a.Settle(view, p.base, claimed)
	if err != nil {
		return nil, err
	}

	c := newChange(before, t.snapshot(obj))
	conflicts, err := l.take(c, applier)
	if err != nil {
		return nil, err
	}
	if conflicts, err = t.withoutExcusedRemovals(conflicts, c, p, a.Version); err != nil {
		return nil, err
	}
	byKubectl := a.Manager == kubectlManager && a.Subresource == "" && old != nil
	if byKubectl && len(conflicts) > 0 {
		conflicts = t.withoutClientSideConflicts(conflicts, before)
	}
	if len(conflicts) > 0 && !a.Force {
		return obj, conflictError(conflicts, a.Version)
	}
	seen, err := c.at(a.Version)
	if err != nil {
		return nil, err
	}
	if a.Warn != nil {
		messages, err := t.surprises(p, c, applier.version, a.Version)
		if err != nil {
			return nil, err
		}
		a.Warn(messages...)
	}
	applier.set(claimed)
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
		return obj, refreshLastApplied(obj, a.Config)
	}
	return obj, nil
}

// ledgerForApply opens an object's ledger, and brings it up to date with what
// only an apply cares about.
func (t *Tracker) ledgerForApply(live *snapshot, version string) (*ledger, error) {
	if live.hub == nil {
		return t.openLedger(nil)
	}
	l, err := t.openLedger(live.hub.GetManagedFields())
	if err != nil {
		return nil, err
	}
	if len(live.hub.GetManagedFields()) == 0 {
		if err := l.recordUpdate(newChange(t.snapshot(nil), live), Actor{Manager: beforeFirstApply, Version: version}); err != nil {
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
