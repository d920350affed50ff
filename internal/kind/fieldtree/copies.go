package fieldtree

import (
	"fmt"
	"strconv"
)

// firstMark is the first of the numbers that tell values apart in a trial. It fits any integer type but a byte.
const firstMark = 1001

// addCopies finds, with one conversion, the values that Go code copies as they
// are, which is most of them. It puts a mark of its own in each value. A field at
// the other version is a copy if it had that value before, and has that mark now:
//
//	v1: {size: 3, image: a, ttl: 1m}   v2: {replicas: 3, image: a, seconds: 60}
//	v1: {size: 1001, image: 1002a, ttl: 10031m}   v2: {replicas: 1001, image: 1002a, seconds: 601860}
//
// Here size and image are settled, and ttl is left to the probe. So are equal values
// in unlike fields: a third field, which has changed too, could have made them change places.
func (r *relation) addCopies(p *probe) {
	marks, marked := map[*Field]any{}, map[string]*Field{}
	for i, f := range markable(p) {
		if mark := markOf(f.Value, firstMark+i); mark != nil {
			marks[f], marked[fmt.Sprint(mark)] = mark, f
		}
	}
	if len(marks) == 0 {
		return
	}
	seen, err := p.try(marks)
	if err != nil {
		return
	}
	for _, other := range p.target.Fields {
		if now, changed := seen[other]; changed {
			if f := marked[fmt.Sprint(now)]; f != nil && equal(now, marks[f]) && equal(other.Value, f.Value) {
				r.settle(f, other)
				r.settleItemsAround(f, other)
			}
		}
	}
}

// markable returns the values that can take any mark and whose copies will be beyond doubt.
func markable(p *probe) []*Field {
	// A value that names an item at the other version would move that item's fields out of sight.
	spoiled := map[string]bool{}
	for _, f := range p.target.Fields {
		if name, isItem := f.identity(); isItem && !f.inEnvelope() {
			spoiled[name] = true
		}
	}
	var values []*Field
	seen := map[string]bool{}
	for _, column := range byColumn(Only(p.source.Fields, func(f *Field) bool { return f.Role == RoleValue && !f.inEnvelope() })) {
		for _, f := range column {
			text := fmt.Sprint(f.Value)
			spoiled[text] = spoiled[text] || seen[text]
		}
		for _, f := range column {
			seen[fmt.Sprint(f.Value)] = true
		}
		if s := p.object.SchemaAt(p.from, column[0].Path); column[0].Name() != "" && len(s.Enum) == 0 && (s.Format == "" || !s.Type.Contains("string")) {
			values = append(values, column...)
		}
	}
	return Only(values, func(f *Field) bool { return !spoiled[fmt.Sprint(f.Value)] })
}

// markOf returns a value of the same type with a number in it, or nil. A duration or a quantity stays well-formed.
func markOf(value any, number int) any {
	switch value := value.(type) {
	case int64:
		return int64(number)
	case string:
		return strconv.Itoa(number) + value
	case []any:
		if len(value) > 0 {
			if first, isText := value[0].(string); isText {
				return append([]any{markOf(first, number)}, value[1:]...)
			}
		}
	}
	return nil
}

func (r *relation) settle(a, b *Field) {
	r.join(a, b)
	r.unknown[a], r.unknown[b] = false, false
}

// settleItemsAround joins the items or entries in which a value and its copy lie, as long as they have one name.
func (r *relation) settleItemsAround(a, b *Field) {
	for a, b = a.enclosingItem(), b.enclosingItem(); a != nil && b != nil; a, b = a.Parent.enclosingItem(), b.Parent.enclosingItem() {
		here, _ := a.identity()
		if there, _ := b.identity(); here != there {
			return
		}
		r.settle(a, b)
		r.settle(a.keyOrSelf(), b.keyOrSelf())
	}
}

// identity returns the name of a map's entry, or the value of an item's only key.
func (f *Field) identity() (name string, isItem bool) {
	if key := f.Path[len(f.Path)-1].Key; key != nil && len(*key) == 1 {
		return fmt.Sprint((*key)[0].Value.Unstructured()), true
	}
	return f.Name(), f.Name() != "" && !f.declared
}

// enclosingItem returns the innermost field with an identity that f is or lies in, or nil.
func (f *Field) enclosingItem() *Field {
	for ; f.Parent != nil; f = f.Parent {
		if _, isItem := f.identity(); isItem {
			return f
		}
	}
	return nil
}

func (f *Field) keyOrSelf() *Field {
	if keys := WithRole(f.Children, RoleKey); len(keys) > 0 {
		return keys[0]
	}
	return f
}
