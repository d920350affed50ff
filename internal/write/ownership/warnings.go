package ownership

import (
	"cmp"
	"fmt"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind/fieldtree"
)

// An applier is warned where pruning does something that its manifest does not show. Say that A
// applied {debug: true} at v1, and now applies {} at v2, which has no such field. A could not have
// stated debug there, and may not know that it loses it, so the warning names it.

// warnings words what pruning did that the applier could not tell from its manifest.
func (p *pruning) warnings(result pruned, applied *change) ([]string, error) {
	var messages []string
	spared := fieldtree.PathsOf(p.spared)
	if items := fieldtree.Only(p.spared, func(f *fieldtree.Field) bool { return !hasAncestor(spared, f.Path) }); len(items) > 0 {
		messages = append(messages, "this apply does not prune "+enumerate(namesOf(items))+
			", in which a manager at another version owns a field; remove it with a patch")
	}
	if p.last != p.next && (p.removed[p.last].fields != nil || p.trimmed.fields != nil) {
		givenUp, err := p.givenUpUnseen(applied)
		if err != nil {
			return nil, err
		}
		if len(givenUp) > 0 {
			messages = append(messages, fmt.Sprintf("this manager last applied at %s, and its apply at %s prunes what it now omits of %s",
				p.last, p.next, enumerate(namesOf(givenUp))))
		}
		// What the last version hides went with its parent before the write could see it.
		before, err := p.live.At(p.last)
		if err != nil {
			return nil, err
		}
		after, err := result.base.At(p.last)
		if err != nil {
			return nil, err
		}
		if dropped := carrier.Dropped(before, after, p.live.Kind.Group); len(dropped) > 0 {
			messages = append(messages, fmt.Sprintf("pruning what this manager last applied at %s also removes %s", p.last, enumerate(dropped)))
		}
	}
	return messages, nil
}

// givenUpUnseen returns the outermost pruned fields that the next version cannot show.
func (p *pruning) givenUpUnseen(applied *change) ([]*fieldtree.Field, error) {
	view, err := p.live.Tree(p.last)
	if err != nil {
		return nil, err
	}
	seen, err := applied.at(p.last)
	if err != nil {
		return nil, err
	}
	removed := cmp.Or(p.removed[p.last].fields, fieldpath.NewSet())
	gone := fieldtree.Only(view.Fields, func(f *fieldtree.Field) bool {
		return (removed.Has(f.Path) || hasAncestor(removed, f.Path) || f.IsComposite() && hasMemberIn(p.trimmed.fields, f.Path)) && (seen.Removed.Has(f.Path) || seen.Modified.Has(f.Path))
	})
	hidden, err := p.live.HiddenAt(p.next, p.last, gone)
	if err != nil {
		return nil, err
	}
	return outermost(gone, hidden), nil
}

// hasMemberIn reports whether a set, which may be nil, has something beneath a path.
func hasMemberIn(set *fieldpath.Set, path fieldpath.Path) bool {
	if set == nil {
		return false
	}
	for _, step := range path {
		set = set.WithPrefix(step)
	}
	return !set.Empty()
}

func hasAncestor(set *fieldpath.Set, path fieldpath.Path) bool {
	for length := 1; length < len(path); length++ {
		if set.Has(path[:length]) {
			return true
		}
	}
	return false
}

// outermost returns the outermost of fields that have some of the chosen values
// and items in them, and no others. fields is in a tree's order.
func outermost(fields, chosen []*fieldtree.Field) (found []*fieldtree.Field) {
	isChosen, covered := map[*fieldtree.Field]bool{}, map[*fieldtree.Field]bool{}
	for _, f := range chosen {
		isChosen[f] = true
	}
	for _, f := range fields {
		if covered[f.Parent] {
			covered[f] = true
		} else if f.Contains(func(f *fieldtree.Field) bool { return isChosen[f] }) && !f.Contains(func(f *fieldtree.Field) bool {
			return (f.Role == fieldtree.RoleValue || f.Role == fieldtree.RoleItem) && !isChosen[f]
		}) {
			covered[f], found = true, append(found, f)
		}
	}
	return found
}

func namesOf(fields []*fieldtree.Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.String()
	}
	return names
}

func enumerate(names []string) string {
	const most = 20
	if len(names) > most {
		names = append(names[:most:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}
