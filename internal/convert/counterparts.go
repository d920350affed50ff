package convert

import "slices"

// Counterparts returns the paths at the version to that hold what path holds at
// from, by the rules: first the field's own, then those of fields that rules move
// out of it. It leaves out paths that the schema lacks. Beneath a converted value,
// the answer is that whole value. Go steps are taken to keep every path.
func (c *Converter) Counterparts(path Path, from, to string) []Path {
	target := c.version(to)
	paths := []Path{path}
	for _, e := range c.route(c.version(from), target) {
		var next []Path
		for _, path := range paths {
			if moved := e.follow(path); moved != nil {
				next = append(next, moved)
			}
			for _, move := range e.moves {
				if len(move.from) > len(path) && move.from.HasPrefix(path) &&
					!slices.ContainsFunc(next, func(found Path) bool { return move.to.HasPrefix(found) && e.to.shape.at(found) != nil }) {
					next = append(next, move.to)
				}
			}
		}
		paths = next
	}
	return slices.DeleteFunc(paths, func(path Path) bool { return target.shape.at(path) == nil })
}

// route returns the edges that lead from one version to another.
func (c *Converter) route(from, to *version) []*edge {
	var edges []*edge
	for _, e := range slices.Backward(from.outward) {
		if e.to == to {
			edges, to = append(edges, e), e.from
		}
	}
	slices.Reverse(edges)
	return edges
}

// follow returns where the edge puts the field at path, or nil if it goes nowhere.
func (e *edge) follow(path Path) Path {
	claim, depth := e.sources.longest(path)
	var moved Path
	var by *move
	switch {
	case claim == nil:
		moved = path
	case claim.move == nil:
		return nil
	case claim.move.transform != nil:
		return claim.move.to
	default:
		moved, by = slices.Concat(claim.move.to, path[depth:]), claim.move
	}
	if claim, _ := e.targets.longest(moved); claim != nil && (by == nil || claim.move != by) {
		return nil
	}
	return moved
}

// longest returns the longest claimed path that path is or lies beneath, and its length.
func (c *claims) longest(path Path) (found *claims, depth int) {
	for i, segment := range path {
		next := c.child(segment)
		if next == nil && segment.Items != NoItems {
			// [*] includes the first item, and the first item is one of [*].
			next = c.child(Segment{Items: EachItem + FirstItem - segment.Items})
		}
		if c = next; c == nil {
			break
		}
		if c.ends {
			found, depth = c, i+1
		}
	}
	return found, depth
}
