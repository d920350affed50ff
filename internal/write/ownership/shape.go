package ownership

import (
	"crypto/sha256"
	"fmt"
	"reflect"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// maxShapes bounds the translations that a tracker remembers.
const maxShapes = 256

// shape stands for all that is taken to decide where a manager's fields are at another
// version: those fields, the paths at both versions, which values are equal, and the booleans,
// enums and zeros. A conversion may branch on anything else too, so the shape also has
// what changes there with all the manager's values, and what with all the others.
type shape [sha256.Size]byte

// translate searches once for each shape, as that takes about a hundred conversions and
// the objects of a resource are much alike. What a version hides is always searched for.
func (t *Tracker) translate(s *state, owned *fieldpath.Set, from, to string) (*fieldpath.Set, []string, error) {
	if hides, err := s.hidesSomething(to); err != nil || hides {
		return s.translate(owned, from, to)
	}
	key, err := s.shape(owned, from, to)
	if err != nil {
		return nil, nil, err
	}
	if known, ok := t.translated.Get(key); ok {
		return known.(*fieldpath.Set), nil, nil
	}
	fields, hidden, err := s.translate(owned, from, to)
	if err == nil && len(hidden) == 0 {
		t.translated.Add(key, fields)
	}
	return fields, hidden, err
}

func (s *state) shape(owned *fieldpath.Set, from, to string) (shape, error) {
	text, err := owned.ToJSON()
	if err != nil {
		return shape{}, err
	}
	// Each value is numbered by where it first occurs.
	numbers := map[string]int{}
	for _, version := range []string{from, to} {
		view, err := s.tree(version)
		if err != nil {
			return shape{}, err
		}
		text = fmt.Appendf(text, "\n%s", version)
		for _, f := range only(view.fields, func(f *field) bool { return !inMetadata(f) }) {
			text = fmt.Appendf(text, "\n%d %q", len(f.path), f.path[len(f.path)-1].String())
			if f.role != roleValue {
				continue
			}
			value := fmt.Sprint(f.value)
			if _, seen := numbers[value]; !seen {
				numbers[value] = len(numbers)
			}
			text = fmt.Appendf(text, " %d %T", numbers[value], f.value)
			if _, isBool := f.value.(bool); isBool || isZero(f.value) || len(s.schemaAt(version, f.path).Enum) > 0 {
				text = fmt.Appendf(text, " %q", value)
			}
		}
	}
	p, err := s.probe(from, to)
	if err != nil {
		return shape{}, err
	}
	for _, held := range []bool{true, false} {
		values := only(p.source.fields, func(f *field) bool { return f.role == roleValue && !inMetadata(f) && owned.Has(f.path) == held })
		changed, err := p.run(values).changed.ToJSON()
		if err != nil {
			return shape{}, err
		}
		text = append(text, changed...)
	}
	return sha256.Sum256(text), nil
}

func isZero(content any) bool {
	v := reflect.ValueOf(content)
	return !v.IsValid() || v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
}
