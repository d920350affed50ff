package ownership

import (
	"fmt"
	"strings"

	"github.com/strata/strata/internal/carrier"
)

// warnings words what pruning did that the applier could not tell from its manifest.
func (p *pruning) warnings(result pruned, applied *change) ([]string, error) {
	var messages []string
	spared := pathsOf(p.spared)
	if items := only(p.spared, func(f *field) bool { return !hasAncestor(spared, f.path) }); len(items) > 0 {
		messages = append(messages, "this apply does not prune "+enumerate(namesOf(items))+
			", in which a manager at another version owns a field; remove it with a patch")
	}
	if p.last != p.next && p.removed[p.last] != nil {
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
		if dropped := carrier.Dropped(before, after, p.live.kind.Group); len(dropped) > 0 {
			messages = append(messages, fmt.Sprintf("pruning what this manager last applied at %s also removes %s", p.last, enumerate(dropped)))
		}
	}
	return messages, nil
}

// givenUpUnseen returns the outermost pruned fields that the next version cannot show.
func (p *pruning) givenUpUnseen(applied *change) ([]*field, error) {
	view, err := p.live.tree(p.last)
	if err != nil {
		return nil, err
	}
	seen, err := applied.at(p.last)
	if err != nil {
		return nil, err
	}
	removed := p.removed[p.last]
	gone := only(view.fields, func(f *field) bool {
		return (removed.Has(f.path) || hasAncestor(removed, f.path)) && (seen.Removed.Has(f.path) || seen.Modified.Has(f.path))
	})
	hidden, err := p.live.hiddenAt(p.next, p.last, gone)
	if err != nil {
		return nil, err
	}
	return outermost(gone, hidden), nil
}

// outermost returns the outermost of fields that have some of the chosen values
// and items in them, and no others. fields is in a tree's order.
func outermost(fields, chosen []*field) (found []*field) {
	isChosen, covered := map[*field]bool{}, map[*field]bool{}
	for _, f := range chosen {
		isChosen[f] = true
	}
	for _, f := range fields {
		if covered[f.parent] {
			covered[f] = true
		} else if f.contains(func(f *field) bool { return isChosen[f] }) && !f.contains(func(f *field) bool { return (f.role == roleValue || f.role == roleItem) && !isChosen[f] }) {
			covered[f], found = true, append(found, f)
		}
	}
	return found
}

func namesOf(fields []*field) []string {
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
