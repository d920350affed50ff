package ownership

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/kind"
)

// metadataHolders also hold what nobody owns, such as the server's finalizers.
var metadataHolders = fieldpath.NewSet(
	fieldpath.MakePathOrDie("metadata"),
	fieldpath.MakePathOrDie("metadata", "labels"),
	fieldpath.MakePathOrDie("metadata", "annotations"),
	fieldpath.MakePathOrDie("metadata", "finalizers"),
	fieldpath.MakePathOrDie("metadata", "ownerReferences"),
)

// prune removes the fields that an applier gives up and nobody else owns. It
// returns the view, at version, to merge the new configuration into, and the hub
// object that holds what this view cannot show.
func prune(l *ledger, live *snapshot, applier *entry, version string, claimed *fieldpath.Set) (*typed.TypedValue, kind.Object, error) {
	unwanted, err := unwantedFields(l, live, applier, version, claimed)
	if err != nil {
		return nil, nil, err
	}
	if unwanted.Empty() {
		start, err := live.at(version)
		return start, live.hub, err
	}
	last, err := live.at(applier.version)
	if err != nil {
		return nil, nil, err
	}
	if applier.version == version {
		return last.RemoveItems(unwanted), live.hub, nil
	}
	return l.tracker.move(last.RemoveItems(unwanted), applier.version, version, live.hub)
}

// move takes a pruned view to the version that its applier now uses. Pruned
// fields that have a default are left out, so that they get the new version's.
func (t *Tracker) move(pruned *typed.TypedValue, from, to string, old kind.Object) (*typed.TypedValue, kind.Object, error) {
	bare, defaulted, err := t.bareAndDefaulted(pruned, from, func(view kind.Object) (kind.Object, error) {
		return t.kind.Restore(view, from, old)
	})
	if err != nil {
		return nil, nil, err
	}
	defaults, err := newChange(bare, defaulted).at(to)
	if err != nil {
		return nil, nil, err
	}
	start, err := defaulted.at(to)
	if err != nil {
		return nil, nil, err
	}
	return start.RemoveItems(defaults.Modified.Union(defaults.Added)), defaulted.hub, nil
}

// bareAndDefaulted converts a view to the hub twice: as it is, and with defaults.
func (t *Tracker) bareAndDefaulted(tv *typed.TypedValue, version string, toHub func(kind.Object) (kind.Object, error)) (bare, defaulted *snapshot, err error) {
	view, err := t.structured(tv, version)
	if err != nil {
		return nil, nil, err
	}
	bareHub, err := toHub(view.DeepCopyObject().(kind.Object))
	if err != nil {
		return nil, nil, err
	}
	t.kind.Default(view)
	defaultedHub, err := toHub(view)
	return t.snapshot(bareHub), t.snapshot(defaultedHub), err
}

// unwantedFields returns the fields to prune, in the applier's last version.
func unwantedFields(l *ledger, live *snapshot, applier *entry, version string, claimed *fieldpath.Set) (*fieldpath.Set, error) {
	t, last := l.tracker, applier.version
	if applier.fields.Empty() || last == version && applier.fields.Difference(claimed).Empty() {
		return fieldpath.NewSet(), nil
	}
	p := probe{live: live, last: last}
	kept := metadataHolders
	names := t.kind.VersionNames()
	for i, name := range names {
		held := holding{version: name, others: fieldpath.NewSet()}
		for _, e := range l.entries {
			if e != applier && e.version == name {
				held.others = held.others.Union(e.fields)
			}
		}
		if held.all = held.others; name == version {
			held.all = held.all.Union(claimed)
		}
		switch {
		case held.all.Empty():
		case name == last:
			kept = kept.Union(held.all)
		case i < slices.Index(names, last):
			same, err := p.counterparts(held)
			if err != nil {
				return nil, err
			}
			kept = kept.Union(same)
		default:
			p.narrower = append(p.narrower, held)
		}
	}
	candidates := fieldpath.NewSet()
	for path := range t.withParents(applier.fields, last).Difference(t.withParents(kept, last)).All() {
		if !isListKey(path) {
			candidates.Insert(path)
		}
	}
	if len(p.narrower) == 0 {
		return candidates, nil
	}
	return p.harmless(candidates)
}

// isListKey reports whether path is a key of a list item, which goes only with its item.
func isListKey(path fieldpath.Path) bool {
	if len(path) < 2 {
		return false
	}
	item, name := path[len(path)-2], path[len(path)-1].FieldName
	return item.Key != nil && name != nil && slices.ContainsFunc(*item.Key, func(key value.Field) bool { return key.Name == *name })
}
