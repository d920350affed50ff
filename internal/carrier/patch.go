package carrier

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/strata/strata/internal/objectpath"
)

// The formats of a Derived. They have one grammar, and differ in what a patch is
// applied to where a version lies between the carrying one and the patched one.
const (
	// Format2 converts the view of the version in between, defaults and all.
	Format2 = 2
	// Format3 converts as if that version could show everything and had no defaults.
	Format3 = 3
)

// Derived is a carrier that Strata derives by itself. docs/reference/stored-format.md
// describes its bytes, which never change.
type Derived struct {
	Format int
	// Versions holds, for each other version, what its view has that conversion does not give.
	Versions map[string]*Patch
	// Direct and Own take the place of patches of Versions for a reader that lacks one of
	// those versions. Direct has what a patch would be if no version in between had one, and
	// Own the part of one that no version beyond it shows. A nil patch stands for an empty one.
	Direct, Own map[string]*Patch
	// Kept holds what some server could not place, and so passed on as it was.
	Kept []Section
	// Settled means that the writer's definitions could have shown a hidden value
	// at another version, and yet did not. So no reader is to.
	Settled bool
}

// Section is a patch of one version's view.
type Section struct {
	Version string
	Patch   *Patch
}

// Op is what a Patch does to a value as a whole.
type Op string

// The operations. A Patch with none edits an object's fields or a list's items.
const (
	// Hidden sets a value that the carrying version cannot show.
	Hidden Op = "hidden"
	// Spelled sets another spelling of a value that the carrying version shows.
	Spelled Op = "spelled"
	// Absent removes a value that only a default has put there.
	Absent Op = "absent"
)

// Patch turns a converted value into the true one. It is of one of three sorts:
// it has an Op, or Fields, or the rest, which are for a list.
type Patch struct {
	Op    Op
	Value any
	// Was is the Digest of what conversion gave in the value's place, or "" if it gave nothing.
	Was string
	// Displaced marks a hidden value whose place another has taken. It is never put back.
	Displaced bool

	Fields map[string]*Patch

	// IDs identifies each converted item, and Items patches some of them, by position.
	IDs   []string
	Items map[int]*Patch
	// Order lists the converted items' positions in their true order, if that differs.
	Order []int
	// Extra holds the items that conversion does not give, by their true position.
	Extra map[int]any
}

// IsList reports whether the patch edits a list's items.
func (p *Patch) IsList() bool { return p.Op == "" && p.Fields == nil }

// hiddenValue is a value that a patch holds and its version alone can show.
type hiddenValue struct {
	// path has positions, byID has items' IDs in their place, and pattern has [*].
	path, byID, pattern string
	value               any
	// isPartlyShown marks text of which the version shows a part, as it does of YAML that holds an object.
	isPartlyShown bool
}

func (h hiddenValue) under(position, id, pattern string) hiddenValue {
	return hiddenValue{path: h.path + position, byID: h.byID + id, pattern: h.pattern + pattern}
}

func (p *Patch) hiddenValues(at hiddenValue, found []hiddenValue) []hiddenValue {
	if p.Op == Hidden {
		_, isText := p.Value.(string)
		at.value, at.isPartlyShown = p.Value, isText && p.Was != ""
		return append(found, at)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Fields)) {
		segment := objectpath.SpellName(name)
		found = p.Fields[name].hiddenValues(at.under(segment, segment, segment), found)
	}
	for _, i := range slices.Sorted(maps.Keys(p.Items)) {
		found = p.Items[i].hiddenValues(at.under("["+strconv.Itoa(i)+"]", "["+p.IDs[i]+"]", "[*]"), found)
	}
	for _, i := range slices.Sorted(maps.Keys(p.Extra)) {
		item := at.under("["+strconv.Itoa(i)+"]", "[]", "[*]")
		item.value = p.Extra[i]
		found = append(found, item)
	}
	return found
}

// HiddenFields names the hidden values in sections, such as spec.steps[*].tty,
// sorted and once each. Spellings are not among them.
func HiddenFields(sections ...Section) []string {
	var names []string
	for _, section := range sections {
		for _, hidden := range section.Patch.hiddenValues(hiddenValue{}, nil) {
			names = append(names, withoutDot(hidden.pattern))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Sections returns the patches of Versions, sorted by version, and then Kept.
func (d Derived) Sections() []Section {
	var sections []Section
	for _, version := range slices.Sorted(maps.Keys(d.Versions)) {
		sections = append(sections, Section{version, d.Versions[version]})
	}
	return append(sections, d.Kept...)
}

func withoutDot(path string) string { return strings.TrimPrefix(path, ".") }
