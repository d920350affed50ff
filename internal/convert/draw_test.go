package convert

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// node is a drawn schema. Each item of a drawn list has a field named id, which every version keeps.
type node struct {
	sort   string
	fields map[string]*node
	items  *node
	enum   []any
	preset any
	keyed  bool

	// was is the path at the version before, or "" for a new field. how is the rest
	// of its rule, and suffix what the rule adds to the new path.
	was, how, suffix string
	// partner names a sibling that the field's rule names too, and isPartner marks that sibling.
	partner   string
	isPartner bool
}

type drawer struct {
	*rand.Rand
	serial int
}

func pick[T any](d *drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *drawer) chance(percent int) bool { return d.IntN(100) < percent }

// token returns a string that occurs nowhere else, so that a test can follow it.
func (d *drawer) token(prefix string) string {
	d.serial++
	return fmt.Sprint(prefix, d.serial)
}

func (d *drawer) node(depth int) *node {
	n := &node{sort: pick(d, "string", "string", "integer", "enum", "duration", "map", "enums", "yaml", "object", "object", "list", "list")}
	if depth == 0 && (n.sort == "object" || n.sort == "list") {
		n.sort = "string"
	}
	switch n.sort {
	case "integer":
		n.preset = pick[any](d, nil, nil, int64(1))
	case "enum", "enums":
		n.enum = []any{"A", "B", "C"}
		if n.sort == "enum" && d.chance(30) {
			n.preset = "A"
		}
	case "object":
		if n = d.object(depth - 1); d.chance(10) {
			n.preset = map[string]any{}
		}
	case "list":
		n.items, n.keyed = d.object(depth-1), d.chance(30)
		n.items.fields["id"] = &node{sort: "id"}
	}
	return n
}

func (d *drawer) object(depth int) *node {
	n := &node{sort: "object", fields: map[string]*node{}}
	for range 2 + d.IntN(3) {
		n.fields[d.token("f")] = d.node(depth)
	}
	return n
}

func (n *node) names() []string { return slices.Sorted(maps.Keys(n.fields)) }

func (n *node) sketch() any {
	sketch := map[string]any{}
	switch n.sort {
	case "object":
		for name, field := range n.fields {
			sketch[name] = field.sketch()
		}
	case "list":
		if sketch["$is"] = []any{n.items.sketch()}; n.keyed {
			sketch["$keys"] = []any{"id"}
		}
	case "enum":
		sketch["$is"], sketch["$enum"] = "string", n.enum
	case "enums":
		sketch["$is"] = []any{map[string]any{"$is": "string", "$enum": n.enum}}
	case "strings":
		sketch["$is"] = []any{"string"}
	case "map":
		sketch["$map"] = "string"
	case "pairs":
		sketch["$is"] = []any{map[string]any{"id": "string", "value": "string", "note": "string"}}
	case "parsed":
		sketch["shown"] = "string"
	case "integer", "length":
		sketch["$is"] = "integer"
	default:
		sketch["$is"] = "string"
	}
	if n.preset != nil {
		sketch["$default"] = n.preset
	}
	return sketch
}

// successor returns a copy of n that remembers its paths.
func (n *node) successor(path string) *node {
	next := &node{sort: n.sort, enum: n.enum, preset: n.preset, keyed: n.keyed, was: path}
	if n.items != nil {
		next.items = n.items.successor(path + "[*]")
	}
	if n.fields != nil {
		next.fields = map[string]*node{}
		for name, field := range n.fields {
			next.fields[name] = field.successor(path + "." + name)
		}
	}
	return next
}

// evolve changes an object's fields as the authors of APIs do.
func (d *drawer) evolve(n *node) {
	for _, name := range n.names() {
		field := n.fields[name]
		if field.items != nil {
			d.evolve(field.items)
		} else if field.fields != nil {
			d.evolve(field)
		}
		if name != "id" && d.chance(35) {
			d.change(field)
		}
	}
	for _, name := range n.names() {
		field, other := n.fields[name], pick(d, n.names()...)
		if name == "id" || other == "id" || field == nil || !d.chance(35) {
			continue
		}
		switch d.IntN(6) {
		case 0:
			if len(n.fields) > 1 {
				delete(n.fields, name)
			}
		case 1:
			delete(n.fields, name)
			n.fields[d.token("f")] = field
		case 2:
			delete(n.fields, name)
			n.fields[pick(d, name, d.token("f"))] = &node{sort: "object", fields: map[string]*node{d.token("f"): field, d.token("f"): d.node(0)}}
		case 3:
			n.fields[name], n.fields[other] = n.fields[other], field
		case 4:
			if len(field.fields) > 1 {
				child := pick(d, field.names()...)
				n.fields[d.token("f")] = field.fields[child]
				delete(field.fields, child)
			}
		case 5:
			if other != name && n.fields[other].fields != nil {
				n.fields[other].fields[d.token("f")] = field
				delete(n.fields, name)
			}
		}
	}
	if d.chance(60) {
		n.fields[d.token("f")] = d.node(1)
	}
}

func (d *drawer) change(n *node) {
	switch n.sort {
	case "string":
		switch d.IntN(3) {
		case 0:
			n.sort, n.suffix = "strings", "[0]"
		case 1:
			n.sort, n.how = "shout", `forward: "self + '!'", backward: "self.endsWith('!') ? optional.of(self.substring(0, size(self) - 1)) : optional.none()"`
		case 2:
			*n = *d.node(0)
		}
	case "integer":
		n.preset = pick[any](d, nil, int64(1), int64(2))
		if d.chance(30) {
			n.how = "default: 7"
		}
	case "yaml":
		n.sort, n.how = "parsed", "convert: YAMLToObject"
	case "parsed":
		n.sort, n.how = "yaml", "convert: ObjectToYAML"
	case "duration":
		n.sort, n.how = "integer", "convert: DurationToSeconds"
	case "map":
		n.sort, n.how = "pairs", "convert: MapToList, key: id, value: value"
	case "enum", "enums":
		if n.sort == "enum" && d.chance(50) {
			n.how = fmt.Sprintf("values: {%s: %s}", n.enum[1], pick(d, n.enum[0], any(d.token("E"))))
			n.enum = []any{n.enum[0], parseYAML("{" + n.how + "}").(map[string]any)["values"].(map[string]any)[n.enum[1].(string)], n.enum[2]}
			if n.enum[1] == n.enum[0] {
				n.enum[1] = d.token("E")
			}
		} else {
			n.enum = []any{n.enum[0], n.enum[1], d.token("E")}
		}
	case "list":
		if n.keyed = d.chance(30); d.chance(50) {
			n.how = "keys: [id]"
		}
	}
}

// spareMark ends a token at a later path of a list. A value at the first path may hide it, even from its writer.
const spareMark = "s"

// addPartners gives some strings a second path: one that counts if theirs is not set, or a named one for their length.
func (d *drawer) addPartners(n *node) {
	if n.items != nil {
		d.addPartners(n.items)
	}
	for _, name := range n.names() {
		field := n.fields[name]
		if d.addPartners(field); field.sort != "string" || field.was == "" || !d.chance(25) {
			continue
		}
		field.partner = d.token("f")
		if n.fields[field.partner] = (&node{sort: pick(d, "spare", "length"), isPartner: true}); n.fields[field.partner].sort == "length" {
			field.how = `forward: "{'text': self, 'length': size(self)}", backward: "self.?text"`
		}
	}
}

// rules returns the rules that lead to n at path. byName is where its value would come from without one.
func (d *drawer) rules(n *node, path, byName string, old map[string]bool) (rules []string) {
	if partner := path[:strings.LastIndex(path, ".")+1] + n.partner; n.partner != "" && n.how == "" {
		rules = append(rules, fmt.Sprintf("from: '%s', to: ['%s', '%s']", n.was, path, partner))
	} else if n.partner != "" {
		rules = append(rules, fmt.Sprintf("from: '%s', to: {text: '%s', length: '%s'}, %s", n.was, path, partner, n.how))
	} else if n.was != "" && (n.was != byName || n.how != "" || n.suffix != "") {
		rules = append(rules, strings.TrimSuffix(fmt.Sprintf("from: '%s', to: '%s%s', %s", n.was, path, n.suffix, n.how), ", "))
	} else if n.was == "" && !n.isPartner && n.fields == nil && (old[byName] || d.chance(20)) {
		if rules = append(rules, fmt.Sprintf("to: '%s'", path)); n.sort == "integer" && d.chance(50) {
			rules[0] += ", default: 7"
		}
	}
	if n.was != "" {
		byName = n.was
	}
	if n.items != nil {
		rules = append(rules, d.rules(n.items, path+"[*]", byName+"[*]", old)...)
	}
	for _, name := range n.names() {
		rules = append(rules, d.rules(n.fields[name], path+"."+name, byName+"."+name, old)...)
	}
	return rules
}

func (n *node) paths(path string, found map[string]bool) map[string]bool {
	if found[path] = true; n.items != nil {
		n.items.paths(path+"[*]", found)
	}
	for name, field := range n.fields {
		field.paths(path+"."+name, found)
	}
	return found
}

// api draws two to four versions, and the Conversion that joins them.
func (d *drawer) api() (roots []*node, versions []Version, conversion string) {
	roots, conversion = []*node{{sort: "object", fields: map[string]*node{"spec": d.object(2), "status": d.object(1)}}}, header
	for i := range 1 + d.IntN(3) {
		next := roots[i].successor("")
		d.evolve(next.fields["spec"])
		d.evolve(next.fields["status"])
		d.addPartners(next)
		conversion += fmt.Sprintf("  - from: v%d\n    to: v%d\n    rules:\n", i+1, i+2)
		for _, rule := range d.rules(next, "", "", roots[i].paths("", map[string]bool{})) {
			conversion += "    - {" + rule + "}\n"
		}
		roots = append(roots, next)
	}
	for i, root := range roots {
		versions = append(versions, Version{Name: fmt.Sprint("v", i+1), Schema: structural(root.sketch())})
	}
	return roots, versions, conversion
}

func (d *drawer) value(n *node) any {
	items := []any{}
	switch n.sort {
	case "object":
		fields := map[string]any{}
		for _, name := range n.names() {
			if name == "id" || d.chance(70) {
				fields[name] = d.value(n.fields[name])
			}
		}
		return fields
	case "map":
		return map[string]any{d.token("id"): d.token("t"), d.token("id"): d.token("t")}
	case "spare":
		return d.token("t") + spareMark
	case "integer", "length":
		return int64(d.IntN(4))
	case "enum":
		return pick(d, n.enum...)
	case "duration":
		return pick(d, "10m", "1500ms", "2s", "1h0m0s", "soon")
	case "yaml":
		return fmt.Sprintf(pick(d, "{shown: %s, hidden: %s} # why", "hidden: %s\nshown: %s\n"), d.token("t"), d.token("t"))
	case "parsed":
		return map[string]any{"shown": d.token("t")}
	case "id":
		return d.token("id")
	case "shout":
		return d.token("t") + pick(d, "!", "!", "")
	case "string":
		return d.token("t")
	}
	for range d.IntN(4) {
		items = append(items, d.item(n))
	}
	return items
}

func (d *drawer) item(n *node) any {
	switch n.sort {
	case "enums":
		return pick(d, n.enum...)
	case "strings":
		return d.token("t")
	case "pairs":
		item := map[string]any{"id": d.token("id"), "value": d.token("t"), "note": d.token("t")}
		delete(item, pick(d, "value", "note", "", ""))
		return item
	}
	return d.value(n.items)
}

// edit returns a changed copy of v. Unless it may remove, it keeps every object and item, in its place.
func (d *drawer) edit(n *node, v any, mayRemove bool) any {
	switch v := v.(type) {
	case map[string]any:
		fields := maps.Clone(v)
		if n.sort == "map" && d.chance(30) {
			fields[d.token("id")] = d.token("t")
		}
		if n.sort == "parsed" && d.chance(30) {
			fields["shown"] = d.token("t")
		}
		for _, name := range n.names() {
			old, has := v[name]
			switch {
			case name == "id":
			case has && mayRemove && d.chance(8):
				delete(fields, name)
			case has:
				fields[name] = d.edit(n.fields[name], old, mayRemove)
			case mayRemove && d.chance(15):
				fields[name] = d.value(n.fields[name])
			}
		}
		return fields
	case []any:
		items := slices.Clone(v)
		for i := range items {
			if n.items != nil && d.chance(50) {
				items[i] = d.edit(n.items, items[i], mayRemove)
			}
		}
		if mayRemove && d.chance(30) {
			d.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		}
		// An item that takes another's very place would count as an edit of it.
		if mayRemove && len(items) > 0 && d.chance(20) {
			return slices.Delete(items, 0, 1)
		} else if d.chance(20) {
			return slices.Insert(items, d.IntN(len(items)+1), d.item(n))
		}
		return items
	}
	if d.chance(20) {
		return d.value(n)
	}
	return v
}
