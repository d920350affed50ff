package ownership

import (
	"fmt"
	"slices"
	"strings"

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

// pruned is an object without the fields that its applier gave up.
type pruned struct {
	// start is the view to merge the new configuration into.
	start *typed.TypedValue
	// base is the hub object that holds what start cannot show.
	base kind.Object
	// removed and spared are in the applier's last version. The spared fields
	// were given up too, but stay for the sake of a narrower version.
	removed, spared *fieldpath.Set
}

// prune removes the fields that an applier gives up and nobody else owns.
func prune(l *ledger, live *kind.Views, applier *entry, version string, claimed *fieldpath.Set) (p pruned, err error) {
	p.base = live.Hub
	if p.removed, p.spared, err = unwantedFields(l, live, applier, version, claimed); err != nil {
		return p, err
	}
	if p.removed.Empty() {
		p.start, err = live.Typed(version)
		return p, err
	}
	last, err := live.Typed(applier.version)
	if err != nil {
		return p, err
	}
	if p.start = last.RemoveItems(p.removed); applier.version != version {
		p.start, p.base, err = l.tracker.move(p.start, applier.version, version, live.Hub)
	}
	return p, err
}

// surprises words what pruning did that an applier could not tell from its manifest.
func (t *Tracker) surprises(p pruned, c *change, last, version string) ([]string, error) {
	if last == version {
		items := outermost(p.spared, func(path fieldpath.Path) bool { return path[len(path)-1].Key != nil })
		if items == "" {
			return nil, nil
		}
		return []string{"this apply does not prune " + items + ", in which a manager at a narrower version owns a field; remove it with a patch"}, nil
	}
	if !t.richer(last, version) {
		return nil, nil
	}
	seen, err := c.at(last)
	if err != nil {
		return nil, err
	}
	gone := outermost(p.removed, func(path fieldpath.Path) bool {
		schema := t.schemaAt(last, path)
		return seen.Removed.Has(path) || seen.Modified.Has(path) && schema != nil && schema.Type.Contains("array")
	})
	if gone == "" {
		return nil, nil
	}
	return []string{fmt.Sprintf("this manager last applied at %s, and its apply at %s prunes what it now omits of %s", last, version, gone)}, nil
}

// outermost lists the first few members of set that count and lie in no other that does.
func outermost(set *fieldpath.Set, counts func(fieldpath.Path) bool) string {
	const most = 20
	counted := fieldpath.NewSet()
	for path := range set.All() {
		if counts(path) {
			counted.Insert(path)
		}
	}
	var names []string
	for path := range counted.All() {
		if !hasAncestor(counted, path) {
			names = append(names, strings.TrimPrefix(path.String(), "."))
		}
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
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
	start, err := defaulted.Typed(to)
	if err != nil {
		return nil, nil, err
	}
	return start.RemoveItems(defaults.Modified.Union(defaults.Added)), defaulted.Hub, nil
}

// bareAndDefaulted converts a view to the hub twice: as it is, and with defaults.
func (t *Tracker) bareAndDefaulted(tv *typed.TypedValue, version string, toHub func(kind.Object) (kind.Object, error)) (bare, defaulted *kind.Views, err error) {
	view, err := t.kind.FromTyped(tv, version)
	if err != nil {
		return nil, nil, err
	}
	bareHub, err := toHub(view.DeepCopyObject().(kind.Object))
	if err != nil {
		return nil, nil, err
	}
	t.kind.Default(view)
	defaultedHub, err := toHub(view)
	return t.kind.Views(bareHub), t.kind.Views(defaultedHub), err
}

// unwantedFields divides the fields that an applier gives up, as pruned describes.
func unwantedFields(l *ledger, live *kind.Views, applier *entry, version string, claimed *fieldpath.Set) (removed, spared *fieldpath.Set, err error) {
	t, last := l.tracker, applier.version
	if applier.fields.Empty() || last == version && applier.fields.Difference(claimed).Empty() {
		return fieldpath.NewSet(), fieldpath.NewSet(), nil
	}
	p := probe{tracker: t, live: live, last: last}
	kept := metadataHolders
	for _, name := range t.kind.VersionNames() {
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
		case t.richer(name, last):
			same, err := p.counterparts(held)
			if err != nil {
				return nil, nil, err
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
		return candidates, fieldpath.NewSet(), nil
	}
	if removed, err = p.harmless(candidates); err != nil {
		return nil, nil, err
	}
	return removed, candidates.RecursiveDifference(removed), nil
}

// isListKey reports whether path is a key of a list item, which goes only with its item.
func isListKey(path fieldpath.Path) bool {
	if len(path) < 2 {
		return false
	}
	item, name := path[len(path)-2], path[len(path)-1].FieldName
	return item.Key != nil && name != nil && slices.ContainsFunc(*item.Key, func(key value.Field) bool { return key.Name == *name })
}
