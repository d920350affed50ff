package stored

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/kind"
)

// A value of a kind from a CRD names the definition that wrote it, in its
// metadata.resourceVersion. That field has no other use in etcd: every reader puts
// the key's revision there, and every writer clears it. So a release that does not
// know the name reads past it, and its own writes leave no stale one behind.

const namePrefix = "definition:"

var nameMember = []byte(`"resourceVersion":"` + namePrefix)

// History gives the definitions that a kind has had.
type History interface {
	// Since returns the kind as the named definition had it, and then as each later one
	// did. The empty name stands for the definition that wrote the values which name none.
	// The result is empty if that definition is not known.
	Since(name string) ([]*kind.Kind, error)
}

// WithHistory returns a Format that also reads what other definitions wrote.
func (f Format) WithHistory(history History) Format {
	f.history = history
	return f
}

// setName writes the definition's name. It keeps any resourceVersion after it, as a dry run copies objects by encoding and decoding them.
func setName(view kind.Object, name string) {
	if revision := view.GetResourceVersion(); revision != "" {
		name += "@" + revision
	}
	view.SetResourceVersion(namePrefix + name)
}

// takeName undoes setName.
func takeName(view kind.Object) string {
	rest, named := strings.CutPrefix(view.GetResourceVersion(), namePrefix)
	if !named {
		return ""
	}
	name, revision, _ := strings.Cut(rest, "@")
	view.SetResourceVersion(revision)
	return name
}

// guessName finds the name without parsing the value. It looks only where Encode
// puts it, in the metadata and before any map, so no content is taken for a name.
func guessName(data []byte) string {
	head, _, _ := bytes.Cut(data, []byte("}"))
	before, rest, _ := bytes.Cut(head, nameMember)
	if bytes.Count(before, []byte("{")) != 2 {
		return ""
	}
	return string(rest[:max(0, bytes.IndexAny(rest, `"@`))])
}

// IsNamed reports whether a value names the definition that wrote it.
func IsNamed(data []byte) bool { return guessName(data) != "" }

// WithoutName returns a value's JSON as a manifest, which a create would refuse with a resourceVersion.
func WithoutName(data []byte) []byte {
	if !IsNamed(data) {
		return data
	}
	return bytes.Replace(data, fmt.Appendf(nil, `%s%s"`, nameMember, guessName(data)), []byte(`"resourceVersion":""`), 1)
}

// IsOwn reports whether a value was written with the kind's present definition.
func (f Format) IsOwn(data []byte) bool {
	return f.kind.Definition == nil || guessName(data) == f.kind.Definition.Name()
}

// Outdated reports whether a migration should rewrite a value, as reading it takes
// more than the present definition, or may do so later.
func (f Format) Outdated(data []byte) bool {
	if f.IsOwn(data) {
		return false
	}
	name := guessName(data)
	kinds, err := f.since(name)
	if err != nil || len(kinds) == 0 && name != "" {
		return true
	}
	// A value with no name is rewritten in two more cases. With a step in Go, it lacks the carriers that would
	// outlast that step. And while it is read with an earlier definition, so would be any new value of an older release.
	if name == "" && (f.kind.Source == nil || len(kinds) > 0) {
		return true
	}
	kinds = append(kinds, f.kind)
	for i, k := range kinds[1:] {
		if !k.Definition.ShowsAllAs(kinds[i]) {
			return true
		}
	}
	return false
}

// since returns the definitions from the named one up to the present one, which is not among them.
func (f Format) since(name string) ([]*kind.Kind, error) {
	own := f.kind.Definition.Name()
	if name == own || f.history == nil {
		return nil, nil
	}
	kinds, err := f.history.Since(name)
	if i := slices.IndexFunc(kinds, func(k *kind.Kind) bool { return k.Definition.Name() == own }); i >= 0 {
		kinds = kinds[:i]
	}
	return slices.Clip(kinds), err
}

// decodeNamed opens a value with the definition that wrote it, and takes it through each later one.
func (f Format) decodeNamed(data []byte, version, name string) (Object, error) {
	kinds, err := f.since(name)
	if err != nil {
		return Object{}, &ConversionError{fmt.Errorf("the definition that wrote it cannot be read from etcd: %w", err)}
	}
	// A definition of another scope, or one without the value's version, never served this object, so it is skipped.
	cannotHold := func(k *kind.Kind) bool { return k.Version(version) == nil || k.ClusterScoped != f.kind.ClusterScoped }
	if len(kinds) > 0 && cannotHold(kinds[0]) {
		kinds = nil
	}
	kinds = append(slices.DeleteFunc(slices.Clone(kinds), cannotHold), f.kind)
	view, unknown, err := decodeView(kinds[0], data, version)
	if err == nil && len(unknown) > 0 && len(kinds) > 1 && name == "" {
		// It is older or newer than that definition, and the present one may have those fields.
		if own, stillUnknown, err := decodeView(f.kind, data, version); err == nil && len(stillUnknown) < len(unknown) {
			kinds, view, unknown = kinds[len(kinds)-1:], own, stillUnknown
		}
	}
	if err != nil {
		return Object{}, err
	}
	if actual := takeName(view); actual != name {
		return f.decodeNamed(data, version, actual)
	}
	object := Object{Version: version, UnknownFields: unknown, LostDefinition: name != "" && name != kinds[0].Definition.Name()}
	if name == "" || object.LostDefinition {
		object.Hub, err = kinds[0].Definition.OpenUnnamed(view)
	} else {
		object.Hub, err = kinds[0].Hub(view)
	}
	for _, k := range kinds[1:] {
		if err == nil {
			object.Hub, object.Effects, err = k.Definition.Inherit(object.Hub, version)
		}
	}
	if err != nil {
		return Object{}, conversionError(version, err)
	}
	return object, nil
}
