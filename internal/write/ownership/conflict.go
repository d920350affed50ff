package ownership

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/kind/fieldtree"
)

// An apply conflicts with each manager whose field it would change, and with some whose field it
// would remove. Say that v1 has one container, v2 a keyed list of them, and that B owns
// containers[name=a].image at v2:
//
//	A applies another image at v1                     a conflict, as B's field changes
//	A gives up the item, which nobody else owns       none, as B's field goes by pruning
//	A applies the name b at v1, where it owned a      none, as the item is only renamed

// conflict is a field that an apply would change and another manager owns. The
// path is in the owner's version.
type conflict struct {
	owner *entry
	path  fieldpath.Path
	// removed is set if the field would go, rather than get another value.
	removed bool
}

// withoutExcusedRemovals keeps a removal as a conflict only if the applied values
// cause it: an empty one does, and so does one that displaces what another
// version shows. What goes by pruning or with a renamed list item is excused.
func (m *Merge) withoutExcusedRemovals(conflicts []conflict, applied *change) ([]conflict, error) {
	if !slices.ContainsFunc(conflicts, func(c conflict) bool { return c.removed }) {
		return conflicts, nil
	}
	byPruning, err := m.changeByPruning()
	if err != nil {
		return nil, err
	}
	excused := map[string]*fieldpath.Set{}
	var kept []conflict
	for _, c := range conflicts {
		if version := c.owner.version; c.removed && excused[version] == nil {
			pruned, err := byPruning.at(version)
			if err != nil {
				return nil, err
			}
			renamed, err := inRenamedItems(applied, m.apply.Version, version)
			if err != nil {
				return nil, err
			}
			excused[version] = pruned.Removed.Union(renamed)
		}
		if !c.removed || !excused[c.owner.version].Has(c.path) {
			kept = append(kept, c)
		}
	}
	return kept, nil
}

// changeByPruning is what the apply would change if it merged nothing.
func (m *Merge) changeByPruning() (*change, error) {
	k, after := m.tracker.kind, m.live
	if m.pruning.removesAnything() {
		view, err := k.FromMerged(m.pruned.start, m.apply.Version)
		if err != nil {
			return nil, err
		}
		k.Default(view)
		if after, err = m.pruned.base.Replaced(view, m.apply.Version); err != nil {
			// A converter may refuse an object that is still incomplete.
			after = m.pruned.base
		}
	}
	return newChange(k, m.live.Views, after.Views), nil
}

// inRenamedItems returns the fields that an owner's version loses from each list
// that gains an item whose key is a plain field, and a changed one, to the applier.
func inRenamedItems(applied *change, applierVersion, ownerVersion string) (*fieldpath.Set, error) {
	sent, err := applied.at(applierVersion)
	if err != nil {
		return nil, err
	}
	seen, err := applied.at(ownerVersion)
	if err != nil {
		return nil, err
	}
	after, err := applied.after.Typed(applierVersion)
	if err != nil {
		return nil, err
	}
	newValues := map[string]bool{}
	for _, f := range fieldtree.NewTree(after).In(sent.Modified) {
		newValues[fmt.Sprint(f.Value)] = true
	}
	lists := fieldpath.NewSet()
	for path := range seen.Added.All() {
		if key := path[len(path)-1].Key; key != nil && slices.ContainsFunc(*key, func(part value.Field) bool { return newValues[fmt.Sprint(part.Value.Unstructured())] }) {
			lists.Insert(path[:len(path)-1].Copy())
		}
	}
	return seen.Removed.Difference(seen.Removed.RecursiveDifference(lists)), nil
}

// conflictError has the form of the built-in APIs' error, which tools parse. It
// also names an applier's version where that differs from the request's.
func conflictError(conflicts []conflict, requestVersion string) error {
	var causes []metav1.StatusCause
	var lines []string
	for i, c := range conflicts {
		owner := fmt.Sprintf("%q", c.owner.Manager)
		if c.owner.Subresource != "" {
			owner += fmt.Sprintf(" with subresource %q", c.owner.Subresource)
		}
		if c.owner.Operation == metav1.ManagedFieldsOperationUpdate || c.owner.version != requestVersion {
			owner += " using " + c.owner.APIVersion
		}
		causes = append(causes, metav1.StatusCause{Type: metav1.CauseTypeFieldManagerConflict, Message: "conflict with " + owner, Field: c.path.String()})
		if i == 0 || conflicts[i-1].owner != c.owner {
			lines = append(lines, "conflicts with "+owner+":")
		}
		lines = append(lines, "- "+c.path.String())
	}
	if len(causes) == 1 {
		return apierrors.NewApplyConflict(causes, fmt.Sprintf("Apply failed with 1 conflict: %s: %s", causes[0].Message, causes[0].Field))
	}
	return apierrors.NewApplyConflict(causes, fmt.Sprintf("Apply failed with %d conflicts: %s", len(causes), strings.Join(lines, "\n")))
}
