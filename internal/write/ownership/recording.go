package ownership

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/fieldtree"
)

// sameSecondWindow is how old the time of an entry can be and still be that of the present
// write. Times have whole seconds, and the rest is for the write's way here and for kube-apiservers whose clocks differ.
const sameSecondWindow = 5 * time.Second

// Recording is a write as the field manager of kube-apiserver has recorded it, before
// admission. That manager is right about the write's own version, but that it takes a carrier
// for a field. It sees the other versions through the carriers that were sent, which may be
// missing or stale.
//
// Say that A owns h at v2, which v1 hides, and B sends a PUT at v1 without annotations:
//
//	before    v2 {n: 1, h: x}   A owns n and h
//	assumed   v2 {n: 2}         A owns nothing, as kube-apiserver has recorded
//	after     v2 {n: 2, h: x}   A owns h, as Correct returns
type Recording struct {
	tracker *Tracker
	actor   Actor
	now     time.Time
	// assumed leads to the object that was sent, with the carriers that were sent.
	assumed *change
	was, is *ledger
	// doubted is the actor's Apply entry, if the write is taken for an update and yet may be an apply.
	doubted *entry
}

// Recorded returns the recording of a write. assumed has the managedFields that
// kube-apiserver made. before has no hub on create. The actor's Manager may be empty.
// now is by kube-apiserver's clock, as the times of the entries are.
func (t *Tracker) Recorded(before, assumed *kind.Views, actor Actor, now time.Time) *Recording {
	return &Recording{tracker: t, actor: actor, now: now, assumed: newChange(t.kind, before, assumed)}
}

func (r *Recording) oldEntries() []metav1.ManagedFieldsEntry {
	if r.assumed.before.Hub == nil {
		return nil
	}
	return r.assumed.before.Hub.GetManagedFields()
}

func (r *Recording) newEntries() []metav1.ManagedFieldsEntry {
	return r.assumed.after.Hub.GetManagedFields()
}

func (r *Recording) openLedgers() (err error) {
	if r.is != nil {
		return nil
	}
	if r.was, err = r.tracker.openLedger(r.oldEntries()); err == nil {
		r.is, err = r.tracker.openLedger(r.newEntries())
	}
	return err
}

// hasOtherVersions reports whether the object had a manager at another version than the write's.
func (r *Recording) hasOtherVersions() bool {
	own := r.tracker.kind.GroupVersion(r.actor.Version).String()
	return slices.ContainsFunc(r.oldEntries(), func(e metav1.ManagedFieldsEntry) bool { return e.APIVersion != own })
}

// fieldsOf returns what the like of an entry owns in this ledger, at that entry's version.
func (l *ledger) fieldsOf(like *entry) *fieldpath.Set {
	if e := l.find(like); e != nil && e.version == like.version {
		return e.fields
	}
	return fieldpath.NewSet()
}

// touched returns the fields that a change adds, alters or removes at a version.
func (c *change) touched(version string) (*fieldpath.Set, error) {
	seen, err := c.at(version)
	if err != nil {
		return nil, err
	}
	return seen.Added.Union(seen.Modified).Union(seen.Removed), nil
}

// Applied returns the configuration of a write that was an apply, or else nil. It is also nil for an
// apply that kube-apiserver is sure to have got right. prunes is set if the applier may give something up.
func (r *Recording) Applied() (config *unstructured.Unstructured, prunes bool, err error) {
	isApplier := func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == r.actor.Manager && e.Operation == metav1.ManagedFieldsOperationApply && e.Subresource == r.actor.Subresource
	}
	if r.assumed.before.Hub == nil || !slices.ContainsFunc(r.oldEntries(), isApplier) && !slices.ContainsFunc(r.newEntries(), isApplier) {
		return nil, false, nil
	}
	if err := r.openLedgers(); err != nil {
		return nil, false, err
	}
	applier := newEntry(r.actor, metav1.ManagedFieldsOperationApply)
	claimed, last := r.is.fieldsOf(applier), r.was.find(applier)
	prunes = last != nil && (last.version != r.actor.Version || !last.fields.Difference(claimed).Empty())
	if !prunes && !r.hasOtherVersions() {
		return nil, false, nil
	}
	if isApply, err := r.isApply(last, r.is.find(applier)); err != nil || !isApply {
		return nil, false, err
	}
	config, err = r.sentFields(claimed)
	return config, prunes, err
}

// sentFields returns the part of the sent object that has the given fields.
func (r *Recording) sentFields(fields *fieldpath.Set) (*unstructured.Unstructured, error) {
	sent, err := r.assumed.after.Typed(r.actor.Version)
	if err != nil {
		return nil, err
	}
	content, _ := fieldtree.NewTree(sent).Keeping(fields).AsValue().Unstructured().(map[string]any)
	return &unstructured.Unstructured{Object: content}, nil
}

// isApply tells an apply from an update by a manager of the same name, as admission is
// not told which it has. last and next are that manager's Apply entry, and either may be nil.
func (r *Recording) isApply(last, next *entry) (bool, error) {
	if next != nil && next.version != r.actor.Version {
		return false, nil
	}
	seen, err := r.assumed.at(r.actor.Version)
	if err != nil {
		return false, err
	}
	// An update comes to own what it changes.
	updater := newEntry(r.actor, metav1.ManagedFieldsOperationUpdate)
	updated := r.is.fieldsOf(updater)
	if !updated.Intersection(seen.Added.Union(seen.Modified)).Empty() || !updated.Difference(r.was.fieldsOf(updater)).Empty() {
		return false, nil
	}
	othersLose := slices.ContainsFunc(r.was.entries, func(e *entry) bool { return e != last && !e.fields.Equals(r.is.fieldsOf(e)) })
	if unchanged, err := r.changesNoContent(); err != nil || unchanged && (othersLose || !r.hasOtherVersions()) {
		// The client has edited the managedFields, or else the apply had nothing to prune.
		return false, err
	}
	if last == nil || next != nil && (next.version != last.version || !next.Time.Equal(last.Time)) {
		return true, nil
	}
	// An update takes from the entry just what it touches.
	touched, err := r.assumed.touched(last.version)
	if err != nil {
		return false, err
	}
	left := r.is.fieldsOf(last)
	if !left.Equals(last.fields.Difference(touched)) {
		return true, nil
	}
	// What is left is a write that only removes fields. An apply would have set the time, so it can be
	// one only in the second of the last, or if it states no field and so has left no entry.
	isRecent := last.Time != nil && r.now.Sub(last.Time.Time) < sameSecondWindow
	shrinks := isRecent && last.version == r.actor.Version && !left.Equals(last.fields)
	if shrinks {
		if isUpdate, err := r.leavesEmptiedParent(last); err != nil || isUpdate {
			return false, err
		}
	}
	if shrinks && r.loserOfRemoval(r.assumed, last) == nil {
		return true, nil
	}
	if shrinks || next == nil {
		r.doubted = last
	}
	return false, nil
}

// leavesEmptiedParent reports whether the sent object still has an object or a list that has lost all
// that the applier had in it, and has no owner. An apply would have pruned that too.
func (r *Recording) leavesEmptiedParent(last *entry) (bool, error) {
	sent, err := r.assumed.after.Typed(r.actor.Version)
	if err != nil {
		return false, err
	}
	parents := last.fields.EnsureNamedFieldsAreMembers(sent.Schema(), sent.TypeRef()).Difference(last.fields)
	return slices.ContainsFunc(fieldtree.NewTree(sent).In(parents), func(f *fieldtree.Field) bool {
		return len(f.Children) == 0 && !slices.ContainsFunc(r.is.entries, func(e *entry) bool { return e.version != r.actor.Version || e.fields.Has(f.Path) })
	}), nil
}

// CheckDoubt refuses a write that removes another manager's field as an update, and would not as an apply.
// kube-apiserver can prune too much on its way through other versions, and that looks like such an update.
func (r *Recording) CheckDoubt(after *kind.Views) *field.Error {
	if r.doubted == nil || !r.hasOtherVersions() {
		return nil
	}
	lost := r.loserOfRemoval(newChange(r.tracker.kind, r.assumed.before, after), r.doubted)
	if lost == nil {
		return nil
	}
	return field.Forbidden(field.NewPath("metadata", "managedFields"), fmt.Sprintf(
		"this write would remove %s of %q at %s, and kube-apiserver does not tell whether it is an apply, which must not: "+
			"make an update under another field manager than %q, and let an apply state some field",
		strings.TrimPrefix(lost.path.String(), "."), lost.owner.Manager, lost.owner.version, r.actor.Manager))
}

// loserOfRemoval returns a field that a change removes from another manager than the applier, or nil.
func (r *Recording) loserOfRemoval(c *change, applier *entry) *conflict {
	for _, e := range r.was.entries {
		if seen, err := c.at(e.version); err == nil && e != applier {
			for path := range e.fields.Intersection(seen.Removed.Leaves()).All() {
				return &conflict{owner: e, path: path.Copy(), removed: true}
			}
		}
	}
	return nil
}

// changesNoContent reports whether the object was sent as it is stored, carriers included.
func (r *Recording) changesNoContent() (bool, error) {
	seen, err := r.assumed.at(r.actor.Version)
	if err != nil || !seen.IsSame() {
		return false, err
	}
	return r.tracker.kind.SameContent(r.assumed.before.Hub, r.assumed.after.Hub), nil
}

// refuseUnseen judges an apply's conflicts, although admission is not told whether it was forced.
// It was, if kube-apiserver has let it change another manager's value. Otherwise these are conflicts
// that kube-apiserver does not look for. Those within one version are left to Kubernetes' own rule.
func (r *Recording) refuseUnseen(conflicts []conflict) error {
	if slices.ContainsFunc(conflicts, func(c conflict) bool { return !c.removed && !r.is.fieldsOf(c.owner).Has(c.path) }) {
		return nil
	}
	conflicts = slices.DeleteFunc(conflicts, func(c conflict) bool { return c.owner.version == r.actor.Version })
	if len(conflicts) == 0 {
		return nil
	}
	err := conflictError(conflicts, r.actor.Version)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status.ErrStatus.Message += fmt.Sprintf("\nForcing does not help, as kube-apiserver does not tell admission of it: make this change at %s, or with a patch", conflicts[0].owner.version)
	}
	return err
}

// Correct returns the entries of a write other than an apply, whose true outcome is after.
// A client's own edits of the managedFields stand.
func (r *Recording) Correct(after *kind.Views) ([]metav1.ManagedFieldsEntry, error) {
	k, sent := r.tracker.kind, r.newEntries()
	if len(sent) == 0 && len(r.oldEntries()) > 0 && r.openLedgers() == nil && len(r.was.unknown) > 0 {
		// kube-apiserver could not convert to a manager's version. Some releases then drop all the entries.
		return r.oldEntries(), nil
	}
	ownsCarriers := slices.ContainsFunc(sent, func(e metav1.ManagedFieldsEntry) bool {
		return e.FieldsV1 != nil && bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(k.Group+"/carried-"))
	})
	if !ownsCarriers && (!r.hasOtherVersions() || k.SameContent(r.assumed.after.Hub, after.Hub)) {
		return sent, nil
	}
	if err := r.openLedgers(); err != nil {
		return nil, err
	}
	if isCleared, err := r.isCleared(); err != nil || isCleared {
		return sent, err
	}
	actual := newChange(k, r.assumed.before, after)
	for _, was := range r.was.entries {
		if was.version == r.actor.Version {
			continue
		}
		if err := r.correctEntry(was, actual); err != nil {
			return nil, err
		}
	}
	if ownsCarriers {
		if err := r.disownCarriers(actual); err != nil {
			return nil, err
		}
	}
	corrected, err := r.is.close()
	return append(corrected, r.is.unknown...), err
}

// isCleared reports whether the client has cleared the managedFields. A write alone would have left some.
func (r *Recording) isCleared() (bool, error) {
	if len(r.is.entries) > 0 {
		return false, nil
	}
	for _, e := range r.was.entries {
		if touched, err := r.assumed.touched(e.version); err != nil || !e.fields.Difference(touched).Empty() {
			return true, err
		}
	}
	return false, nil
}

// correctEntry gives a manager back what the assumed change took, and takes what the actual one does.
func (r *Recording) correctEntry(was *entry, actual *change) error {
	assumed, err := r.assumed.touched(was.version)
	if err != nil {
		return err
	}
	touched, err := actual.touched(was.version)
	if err != nil {
		return err
	}
	is := r.is.entryOf(Actor{Manager: was.Manager, Version: was.version, Subresource: was.Subresource}, was.Operation)
	if is.version != was.version {
		// The client has moved the entry.
		return nil
	}
	if is.FieldsV1 == nil {
		is.ManagedFieldsEntry, is.fields = was.ManagedFieldsEntry, was.fields
		is.set(was.fields.Intersection(assumed).Difference(touched))
		return nil
	}
	is.set(is.fields.Union(was.fields.Intersection(assumed)).Difference(touched))
	return nil
}

// disownCarriers takes the carriers from whoever sent them. If that is all that a write changed, its time does not count.
func (r *Recording) disownCarriers(actual *change) error {
	carriers := fieldpath.NewSet()
	for _, key := range carrier.Keys(r.tracker.kind.Group) {
		carriers.Insert(fieldpath.MakePathOrDie("metadata", "annotations", key))
	}
	if len(actual.after.Hub.GetAnnotations()) == 0 {
		carriers.Insert(fieldpath.MakePathOrDie("metadata", "annotations"))
	}
	seen, err := actual.at(r.actor.Version)
	if err != nil {
		return err
	}
	for _, e := range r.is.entries {
		e.set(e.fields.Difference(carriers))
		if was := r.was.find(e); was != nil && seen.IsSame() && was.fields.Equals(e.fields) {
			e.Time = was.Time
		}
	}
	return nil
}

// WithLaterEdits returns merged, which is what an apply gives here, with the values that the sent object has
// and neither merged nor the old object does. Other mutating admission has set those. It returns nil if there are none.
func (r *Recording) WithLaterEdits(merged *kind.Views) (kind.Object, error) {
	version := r.actor.Version
	sinceOld, err := r.assumed.at(version)
	if err != nil {
		return nil, err
	}
	sinceMerged, err := newChange(r.tracker.kind, merged, r.assumed.after).at(version)
	if err != nil {
		return nil, err
	}
	edited := sinceOld.Added.Union(sinceOld.Modified).Intersection(sinceMerged.Added.Union(sinceMerged.Modified))
	if edited.Empty() {
		return nil, nil
	}
	sent, err := r.assumed.after.Typed(version)
	if err != nil {
		return nil, err
	}
	content, err := merged.Typed(version)
	if err != nil {
		return nil, err
	}
	tree := fieldtree.NewTree(sent)
	keys := fieldtree.Only(fieldtree.WithRole(tree.Fields, fieldtree.RoleKey), func(key *fieldtree.Field) bool {
		return key.Parent.Contains(func(f *fieldtree.Field) bool { return edited.Has(f.Path) })
	})
	if content, err = content.Merge(tree.Keeping(edited.Union(fieldtree.PathsOf(keys)))); err != nil {
		return nil, err
	}
	return r.tracker.kind.FromMerged(content, version)
}
