package ownership

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/kind"
)

// MoveManagers returns the managedFields of hub with every manager at one
// version moved to another, where it owns the same fields. Entries that then
// coincide are merged. unowned names the fields that lose an owner, as the new
// version cannot show them. It leaves hub as it is, and is safe for concurrent use.
func (t *Tracker) MoveManagers(hub kind.Object, from, to string) (entries []metav1.ManagedFieldsEntry, unowned []string, err error) {
	for _, version := range []string{from, to} {
		if t.kind.Version(version) == nil {
			return nil, nil, fmt.Errorf("%s has no version %q", t.kind.Name, version)
		}
	}
	l, err := t.openLedger(hub.GetManagedFields())
	if err != nil {
		return nil, nil, err
	}
	if from == to || !slices.ContainsFunc(l.entries, func(e *entry) bool { return e.version == from }) {
		return hub.GetManagedFields(), nil, nil
	}
	live := t.state(t.kind.Views(hub))
	for _, e := range slices.Clone(l.entries) {
		if e.version != from {
			continue
		}
		fields, hidden, err := t.translate(live.withZerosFilled(from, e.fields), e.fields, from, to)
		if err != nil {
			return nil, nil, err
		}
		unowned = append(unowned, hidden...)
		l.move(e, to, fields)
	}
	if entries, err = l.close(); err != nil {
		return nil, nil, err
	}
	slices.Sort(unowned)
	return append(entries, l.unknown...), slices.Compact(unowned), nil
}

// translate returns the fields at one version that are owned at another, and names those that it cannot show.
func (s *state) translate(owned *fieldpath.Set, from, to string) (_ *fieldpath.Set, hidden []string, err error) {
	metadata := within(owned, "metadata")
	if owned = owned.Difference(metadata); owned.Empty() {
		return metadata, nil, nil
	}
	c, err := s.counterparts(to, holding{version: from, owned: owned, applied: fieldpath.NewSet()})
	if err != nil {
		return nil, nil, err
	}
	source := c.forth.target.in(owned)
	candidates := only(c.forth.source.fields, func(f *field) bool { return !inMetadata(f) })
	same := c.values(withRole(candidates, roleValue))
	for _, items := range byDepth(withRole(candidates, roleItem)) {
		for _, item := range c.items(items) {
			same = append(append(same, item), withRole(item.children, roleKey)...)
		}
	}
	bare := pathsOf(withRole(source, roleParent))
	if c, err = s.counterparts(to, holding{version: from, owned: bare, applied: bare}); err != nil {
		return nil, nil, err
	}
	for _, parents := range byDepth(only(withRole(candidates, roleParent), c.reaches)) {
		same = append(same, c.parents(parents, true)...)
	}
	translated := pathsOf(same)

	unshown, err := s.hiddenAt(to, from, source)
	if err != nil {
		return nil, nil, err
	}
	hidden = namesOf(outermost(source, unshown))
	// What an applier stated as empty is not there to be probed, and keeps its path if it can.
	for path := range owned.Leaves().Difference(pathsOf(source)).All() {
		if s.schemaAt(to, path) != noSchema {
			translated.Insert(path.Copy())
		}
	}
	return translated.Union(metadata), hidden, nil
}

// withZerosFilled returns the state with a value in each owned field that holds
// a zero. A Go type omits those, yet their owner conflicts with any other value.
// It returns s if there are none, or if the kind cannot convert the result.
func (s *state) withZerosFilled(version string, owned *fieldpath.Set) *state {
	view, err := s.Typed(version)
	if err != nil {
		return s
	}
	encoded, err := value.ToJSON(view.AsValue())
	if err != nil {
		return s
	}
	duplicate, err := value.FromJSON(encoded)
	if err != nil {
		return s
	}
	//nolint:staticcheck // It is a copy of a view.
	editable := newTree(typed.AsTypedUnvalidated(duplicate, view.Schema(), view.TypeRef()))
	parents := map[string]*field{}
	for _, f := range editable.fields {
		parents[f.String()] = f
	}
	filled := false
	for path := range owned.Difference(within(owned, "metadata")).Leaves().All() {
		parent, name := parents[dotted(path[:len(path)-1])], path[len(path)-1].FieldName
		if parent == nil || name == nil || slices.ContainsFunc(withRole(parent.children, roleKey), func(key *field) bool { return key.name() == *name }) {
			continue
		}
		content, isMap := parent.value.(map[string]any)
		if current, isThere := content[*name]; isMap && (!isThere || current == "") {
			if filler := nonZero(s.schemaAt(version, path)); filler != nil {
				content[*name], filled = filler, true
			}
		}
	}
	if !filled {
		return s
	}
	edited, err := s.kind.FromTyped(editable.typed, version)
	if err != nil {
		return s
	}
	result, err := s.replaced(edited, version)
	if err != nil {
		return s
	}
	return result
}

// nonZero returns a value of a simple type, or nil.
func nonZero(s *spec.Schema) any {
	switch {
	case len(s.Enum) > 0:
		return otherEnumValue(s, "")
	case s.Type.Contains("integer"), s.Type.Contains("number"):
		return 1
	case s.Type.Contains("boolean"):
		return true
	case s.Type.Contains("string") && s.Format == "":
		return "1"
	case s.Items != nil && s.Items.Schema != nil && nonZero(s.Items.Schema) != nil:
		return []any{nonZero(s.Items.Schema)}
	}
	return nil
}
