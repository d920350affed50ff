package lint

import (
	"fmt"
	"strings"
)

// Hidden says how much of the other versions one version cannot show.
type Hidden struct {
	Resource string `json:"resource"`
	Version  string `json:"version"`
	// Of has each version that has fields which this one hides.
	Of []HiddenFields `json:"of"`
}

// HiddenFields counts the leaves of a version's schema, and those of them that another version hides.
type HiddenFields struct {
	Version string `json:"version"`
	Hidden  int    `json:"hidden"`
	Total   int    `json:"total"`
}

func (h Hidden) describe(verb string) string {
	var counts []string
	for _, of := range h.Of {
		counts = append(counts, fmt.Sprintf("%d of %s's %d", of.Hidden, of.Version, of.Total))
	}
	return fmt.Sprintf("%s %s %s fields", h.Version, verb, strings.Join(counts, " and "))
}

// hiddenFields leaves out the versions that hide nothing.
func (r *resource) hiddenFields() (all []Hidden) {
	routes := r.routes()
	for _, v := range r.versions {
		hidden := Hidden{Resource: r.CRD.Name, Version: v.Name}
		for _, other := range r.versions {
			if way := routes[[2]string{other.Name, v.Name}]; way != nil {
				if n := way.countHidden(other.root); n > 0 {
					hidden.Of = append(hidden.Of, HiddenFields{Version: other.Name, Hidden: n, Total: other.root.countLeaves()})
				}
			}
		}
		if hidden.Of != nil {
			all = append(all, hidden)
		}
	}
	return all
}

func (f *field) countLeaves() (n int) {
	if len(f.children) == 0 && f.parent != nil {
		return 1
	}
	for _, child := range f.children {
		n += child.countLeaves()
	}
	return n
}

// countHidden counts the leaves in f that the end of the route cannot show.
func (r route) countHidden(f *field) (n int) {
	if f.parent != nil && (len(f.children) == 0 || f.element() != nil) && r.hides(f) {
		return f.countLeaves()
	}
	for _, child := range f.children {
		n += r.countHidden(child)
	}
	return n
}

// hides reports whether the end of the route cannot show a leaf, a list or a map. A list counts as hidden
// only if it becomes a map, or the reverse. In any other case its elements are judged one by one.
func (r route) hides(f *field) bool {
	path, computed := f.path, false
	for _, c := range r {
		if rule := c.ruleFor(path); rule != nil && rule.computes() && !rule.leavesOut(path) {
			path, computed = rule.To, true
		} else if path = c.destination(path); path == nil {
			return f.element() == nil
		}
	}
	there, open := r[len(r)-1].target.findThroughMaps(path)
	switch {
	case f.element() != nil:
		return !computed && there != nil && there.element() != nil && there.Type != f.Type
	case there == nil:
		return !open
	}
	return !computed && !fits(f, there)
}
