package carrier

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	kjson "sigs.k8s.io/json"
)

// maxPatchDepth is far beyond any schema. It bounds the paths that a carrier can make Strata spell.
const maxPatchDepth = 200

// EmptyFormat2 is a carrier that holds nothing, and says only that format 2 applies.
const EmptyFormat2 = `{"format":2}`

// IsFormat3 reports whether Encode wrote a value in that format.
func IsFormat3(value string) bool { return strings.HasPrefix(value, `{"format":3`) }

// Encode returns the annotation's value, which is empty if there is nothing to carry.
func (d Derived) Encode() string {
	if len(d.Versions)+len(d.Direct)+len(d.Kept) == 0 {
		return ""
	}
	out := strconv.AppendInt(append(make([]byte, 0, 512), `{"format":`...), int64(d.Format), 10)
	out = appendPatches(out, "versions", d.Versions)
	out = appendPatches(out, "direct", d.Direct)
	out = appendPatches(out, "own", d.Own)
	if len(d.Kept) > 0 {
		kept := make([]any, len(d.Kept))
		for i, section := range d.Kept {
			kept[i] = map[string]any{section.Version: section.Patch.toJSON()}
		}
		out = appendCanonical(append(out, `,"kept":`...), kept)
	}
	if d.Settled {
		out = append(out, `,"settled":true`...)
	}
	return string(append(out, '}'))
}

func appendPatches(out []byte, member string, patches map[string]*Patch) []byte {
	if len(patches) == 0 {
		return out
	}
	versions := make(map[string]any, len(patches))
	for version, patch := range patches {
		if versions[version] = nil; patch != nil {
			versions[version] = patch.toJSON()
		}
	}
	return appendCanonical(append(out, `,"`+member+`":`...), versions)
}

func (p *Patch) toJSON() map[string]any {
	out := map[string]any{}
	switch p.Op {
	case Absent:
		out[string(p.Op)] = true
	case Hidden, Spelled:
		out[string(p.Op)] = p.Value
	}
	if p.Was != "" {
		out["was"] = p.Was
	}
	if p.Displaced {
		out["displaced"] = true
	}
	for name, field := range p.Fields {
		out["."+name] = field.toJSON()
	}
	if len(p.IDs) > 0 {
		out["ids"] = strings.Join(p.IDs, " ")
	}
	for i, item := range p.Items {
		out[strconv.Itoa(i)] = item.toJSON()
	}
	for i, item := range p.Extra {
		out["+"+strconv.Itoa(i)] = item
	}
	if p.Order != nil {
		order := make([]any, len(p.Order))
		for i, position := range p.Order {
			order[i] = int64(position)
		}
		out["order"] = order
	}
	return out
}

// DecodeDerived reads the value of the annotation key in format 2 or 3. An empty value
// carries nothing. Each version's patch has Fields. The error is an *Error.
func DecodeDerived(key, value string) (Derived, error) {
	if value == "" {
		return Derived{}, nil
	}
	derived, err := decodeDerived(value)
	if err != nil {
		return Derived{}, &Error{Key: key, Err: err}
	}
	return derived, nil
}

func decodeDerived(value string) (Derived, error) {
	var envelope struct {
		Format   int              `json:"format"`
		Versions map[string]any   `json:"versions"`
		Direct   map[string]any   `json:"direct"`
		Own      map[string]any   `json:"own"`
		Kept     []map[string]any `json:"kept"`
		Settled  bool             `json:"settled"`
	}
	strict, err := kjson.UnmarshalStrict([]byte(value), &envelope)
	switch {
	case err != nil:
		return Derived{}, err
	case envelope.Format != Format2 && envelope.Format != Format3:
		return Derived{}, fmt.Errorf("its format is %d, and a kind that a CRD defines has format 2 or 3", envelope.Format)
	case len(strict) > 0:
		return Derived{}, strict[0]
	}
	derived := Derived{Format: envelope.Format, Versions: make(map[string]*Patch, len(envelope.Versions)), Settled: envelope.Settled}
	for i, versions := range append([]map[string]any{envelope.Versions}, envelope.Kept...) {
		for _, version := range slices.Sorted(maps.Keys(versions)) {
			patch, err := decodeVersion(version, versions[version])
			if err != nil {
				return Derived{}, err
			}
			if i == 0 {
				derived.Versions[version] = patch
			} else {
				derived.Kept = append(derived.Kept, Section{version, patch})
			}
		}
	}
	if derived.Direct, err = decodeReplacements(envelope.Direct); err == nil {
		derived.Own, err = decodeReplacements(envelope.Own)
	}
	return derived, err
}

func decodeReplacements(versions map[string]any) (patches map[string]*Patch, err error) {
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		var patch *Patch
		if value := versions[version]; value != nil {
			if patch, err = decodeVersion(version, value); err != nil {
				return nil, err
			}
		}
		put(&patches, version, patch)
	}
	return patches, nil
}

func decodeVersion(version string, value any) (*Patch, error) {
	patch, err := decodePatch(value, 0)
	if err == nil && patch.Fields == nil {
		err = errors.New("it names no fields")
	}
	if err != nil {
		return nil, fmt.Errorf("for version %.40q, %w", version, err)
	}
	return patch, nil
}

func decodePatch(value any, depth int) (*Patch, error) {
	members, _ := value.(map[string]any)
	if len(members) == 0 {
		return nil, errors.New("an entry is empty or not an object")
	}
	if depth > maxPatchDepth {
		return nil, fmt.Errorf("entries are nested more than %d deep", maxPatchDepth)
	}
	p := &Patch{}
	for key, member := range members {
		if err := p.decodeMember(key, member, depth); err != nil {
			return nil, err
		}
	}
	return p, p.check()
}

func (p *Patch) decodeMember(key string, member any, depth int) (err error) {
	ok := true
	position, isPosition := parsePosition(strings.TrimPrefix(key, "+"))
	switch {
	case strings.HasPrefix(key, "."):
		var field *Patch
		field, err = decodePatch(member, depth+1)
		put(&p.Fields, key[1:], field)
	case isPosition && key[0] == '+':
		put(&p.Extra, position, member)
	case isPosition:
		var item *Patch
		item, err = decodePatch(member, depth+1)
		put(&p.Items, position, item)
	case key == string(Hidden), key == string(Spelled):
		ok, p.Op, p.Value = p.Op == "", Op(key), member
	case key == string(Absent):
		ok, p.Op = p.Op == "" && member == true, Absent
	case key == "was":
		p.Was, ok = member.(string)
	case key == "displaced":
		p.Displaced, ok = true, member == true
	case key == "ids":
		var ids string
		ids, ok = member.(string)
		p.IDs = strings.Fields(ids)
	case key == "order":
		p.Order, ok = decodeOrder(member)
	default:
		return fmt.Errorf("an entry has the unknown key %.40q", key)
	}
	if !ok {
		return fmt.Errorf("an entry has a bad %q", key)
	}
	return err
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func parsePosition(text string) (int, bool) {
	position, err := strconv.Atoi(text)
	return position, err == nil && position >= 0 && strconv.Itoa(position) == text
}

func decodeOrder(member any) ([]int, bool) {
	items, _ := member.([]any)
	order, seen := make([]int, len(items)), map[int64]bool{}
	for i, item := range items {
		position, ok := item.(int64)
		if !ok || position < 0 || seen[position] {
			return nil, false
		}
		order[i], seen[position] = int(position), true
	}
	return order, len(order) > 0
}

func (p *Patch) check() error {
	sorts := 0
	editsList := p.Items != nil || p.Extra != nil || p.Order != nil
	for _, is := range []bool{p.Op != "", p.Fields != nil, editsList} {
		if is {
			sorts++
		}
	}
	if sorts != 1 || p.Was != "" && p.Op == "" || p.Displaced && p.Op != Hidden || p.IDs != nil && !editsList {
		return errors.New("an entry must be for one of a value, an object and a list")
	}
	for _, position := range slices.AppendSeq(slices.Clone(p.Order), maps.Keys(p.Items)) {
		if position >= len(p.IDs) {
			return errors.New("an entry has a position outside its list")
		}
	}
	return nil
}
