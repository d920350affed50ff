package ownership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind/fieldtree"
)

// Each manager is judged by what changed at its own version. Say that v1's size is v2's replicas:
//
//	before   A owns size and image at v1
//	write    B changes replicas at v2, so v1 sees size change
//	after    A owns image at v1, and B owns replicas at v2
//
// Nothing here needs to know that the two are one field.

// These match the built-in APIs, whose clients know them.
const (
	maxUpdateEntries = 10
	oldestUpdates    = "ancient-changes"
	beforeFirstApply = "before-first-apply"
)

// unowned are the fields that identify an object or that the server keeps.
var unowned = func() *fieldpath.Set {
	set := fieldpath.NewSet(fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"), fieldpath.MakePathOrDie("metadata"))
	for _, name := range []string{"name", "namespace", "uid", "resourceVersion", "generation", "selfLink", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		set.Insert(fieldpath.MakePathOrDie("metadata", name))
	}
	return set
}()

// entry is one manager's fields, at the version that it wrote.
type entry struct {
	metav1.ManagedFieldsEntry
	version string
	fields  *fieldpath.Set
	// edited is set once FieldsV1 no longer matches fields.
	edited bool
}

func newEntry(actor Actor, operation metav1.ManagedFieldsOperationType) *entry {
	e := &entry{version: actor.Version, fields: fieldpath.NewSet()}
	e.Manager, e.Operation, e.Subresource = actor.Manager, operation, actor.Subresource
	return e
}

func (e *entry) set(fields *fieldpath.Set) {
	if !fields.Equals(e.fields) {
		e.fields, e.edited = fields, true
	}
}

func (e *entry) touch() { e.Time = new(metav1.Now().Rfc3339Copy()) }

// ledger is an object's managedFields, parsed so that a write can be recorded in them.
type ledger struct {
	group   string
	entries []*entry
	// unknown are at versions that the build lacks. A write drops them, as nothing
	// can say any more which fields their paths mean.
	unknown []metav1.ManagedFieldsEntry
}

func (t *Tracker) openLedger(encoded []metav1.ManagedFieldsEntry) (*ledger, error) {
	l := &ledger{group: t.kind.Group}
	for _, source := range encoded {
		version, inGroup := strings.CutPrefix(source.APIVersion, t.kind.Group+"/")
		if !inGroup || t.kind.Version(version) == nil || source.FieldsV1 == nil {
			l.unknown = append(l.unknown, source)
			continue
		}
		parsed, err := t.parseFields(version, source.FieldsV1)
		if err != nil {
			return nil, fmt.Errorf("the managedFields of %q cannot be read: %w", source.Manager, err)
		}
		e := &entry{ManagedFieldsEntry: source, version: version, fields: parsed.fields, edited: parsed.reconciled}
		l.entries = append(l.entries, e)
	}
	return l, nil
}

// entryOf finds or adds an actor's entry.
func (l *ledger) entryOf(actor Actor, operation metav1.ManagedFieldsOperationType) *entry {
	e := newEntry(actor, operation)
	if found := l.find(e); found != nil {
		return found
	}
	l.entries = append(l.entries, e)
	return e
}

// find returns the entry that has the same manager, operation and subresource as like, or nil.
// An applier has one entry whatever its version, while any other writer has one for each.
func (l *ledger) find(like *entry) *entry {
	for _, e := range l.entries {
		if e.Manager == like.Manager && e.Operation == like.Operation && e.Subresource == like.Subresource &&
			(e.Operation == metav1.ManagedFieldsOperationApply || e.version == like.version) {
			return e
		}
	}
	return nil
}

// holdings returns what all but one entry own, by version.
func (l *ledger) holdings(except *entry) []fieldtree.Holding {
	var all []fieldtree.Holding
	for _, e := range l.entries {
		if e == except {
			continue
		}
		i := slices.IndexFunc(all, func(h fieldtree.Holding) bool { return h.Version == e.version })
		if i < 0 {
			i, all = len(all), append(all, fieldtree.Holding{Version: e.version, Owned: fieldpath.NewSet(), Applied: fieldpath.NewSet()})
		}
		all[i].Owned = all[i].Owned.Union(e.fields)
		if e.Operation == metav1.ManagedFieldsOperationApply {
			all[i].Applied = all[i].Applied.Union(e.fields)
		}
	}
	return all
}

// move takes an entry to another version, where it joins its manager's entry if there is one.
func (l *ledger) move(e *entry, version string, fields *fieldpath.Set) {
	target := l.entryOf(Actor{Manager: e.Manager, Version: version, Subresource: e.Subresource}, e.Operation)
	e.set(fieldpath.NewSet())
	target.version = version
	target.set(target.fields.Union(fields))
	if target.Time == nil || target.Time.Before(e.Time) {
		target.Time = e.Time
	}
}

// take removes the changed and removed fields from every entry but the writer's. It returns those
// that had an owner, which are the conflicts if the write is an apply.
func (l *ledger) take(c *change, writer *entry) (taken []conflict, err error) {
	for _, e := range l.entries {
		if e == writer {
			continue
		}
		seen, err := c.at(e.version)
		if err != nil {
			return nil, err
		}
		changed := e.fields.Intersection(seen.Modified.Union(seen.Added))
		for path := range changed.All() {
			taken = append(taken, conflict{owner: e, path: path.Copy()})
		}
		for path := range e.fields.Intersection(seen.Removed.Leaves()).All() {
			taken = append(taken, conflict{owner: e, path: path.Copy(), removed: true})
		}
		if lost := changed.Union(seen.Removed); !lost.Empty() {
			e.set(e.fields.Difference(lost))
		}
	}
	return taken, nil
}

func (l *ledger) recordUpdate(c *change, actor Actor) error {
	writer := l.entryOf(actor, metav1.ManagedFieldsOperationUpdate)
	if _, err := l.take(c, writer); err != nil {
		return err
	}
	seen, err := c.at(actor.Version)
	if err != nil {
		return err
	}
	written := seen.Modified.Union(seen.Added)
	writer.set(writer.fields.Difference(seen.Removed).Union(written))
	if !written.Empty() {
		writer.touch()
	}
	return nil
}

// close returns the entries in their stored form and order.
func (l *ledger) close() ([]metav1.ManagedFieldsEntry, error) {
	l.tidy()
	l.foldOldUpdates()
	var encoded []metav1.ManagedFieldsEntry
	for _, e := range l.entries {
		if e.edited {
			raw, err := e.fields.ToJSON()
			if err != nil {
				return nil, err
			}
			e.FieldsType, e.FieldsV1 = "FieldsV1", metav1.NewFieldsV1(string(raw))
		}
		e.APIVersion = l.group + "/" + e.version
		encoded = append(encoded, e.ManagedFieldsEntry)
	}
	return encoded, nil
}

// tidy drops empty entries and sorts the rest, oldest first within each operation.
func (l *ledger) tidy() {
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool { return e.fields.Empty() })
	seconds := func(e *entry) int64 {
		if e.Time == nil {
			return 0
		}
		return e.Time.Unix()
	}
	slices.SortFunc(l.entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(seconds(a), seconds(b)),
			cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.version, b.version), cmp.Compare(a.Subresource, b.Subresource))
	})
}

// foldOldUpdates bounds the number of entries by merging the oldest writers of
// each version into one.
func (l *ledger) foldOldUpdates() {
	for {
		updates := slices.DeleteFunc(slices.Clone(l.entries), func(e *entry) bool { return e.Operation != metav1.ManagedFieldsOperationUpdate })
		i := slices.IndexFunc(updates, func(e *entry) bool { return e.Manager != oldestUpdates })
		if len(updates) <= maxUpdateEntries || i < 0 {
			return
		}
		oldest := updates[i]
		bucket := l.entryOf(Actor{Manager: oldestUpdates, Version: oldest.version}, metav1.ManagedFieldsOperationUpdate)
		bucket.set(bucket.fields.Union(oldest.fields))
		bucket.Time = oldest.Time
		oldest.set(fieldpath.NewSet())
		l.tidy()
	}
}
