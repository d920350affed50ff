package manifestfile

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/objectpath"
)

// sourceNode is a value of a document, with the YAML in which it was written.
type sourceNode struct {
	// key is nil for an item and for the root.
	key, node *yamlv3.Node
	located
	// list is the list that an item is in, and members has a mapping's fields in their order.
	list    *sourceNode
	members []*sourceNode
}

// editor makes the nodes of a converted document out of those that were written.
type editor struct {
	origins origins
	sources map[string]*sourceNode
	// placed has the keys whose comments are in the result.
	placed map[*yamlv3.Node]bool
}

// editDocument returns the YAML for the value after. It reuses what it can of root, which is the YAML of the value before.
func editDocument(root *yamlv3.Node, before, after any, origins origins) *yamlv3.Node {
	e := editor{origins: origins, sources: map[string]*sourceNode{}, placed: map[*yamlv3.Node]bool{}}
	e.index(&sourceNode{node: root, located: located{value: before}})
	return withValidAliases(e.edit(located{value: after}), map[string]*yamlv3.Node{})
}

func (e editor) index(w *sourceNode) {
	e.sources[w.path] = w
	node := w.node
	if node.Alias != nil {
		node = expanded(node)
	}
	fields, _ := w.value.(map[string]any)
	for i, child := range node.Content {
		if node.Kind == yamlv3.SequenceNode {
			e.index(&sourceNode{node: child, located: w.item(i), list: w})
		} else if _, isField := fields[child.Value]; isField && i%2 == 0 {
			member := &sourceNode{key: child, node: node.Content[i+1], located: w.field(child.Value)}
			w.members = append(w.members, member)
			e.index(member)
		}
	}
}

// origin returns how the value at a path of the result was written, or nil.
func (e editor) origin(path string) *sourceNode {
	if from, found := e.origins[path]; found {
		return e.sources[from]
	}
	return nil
}

func (e editor) edit(after located) *yamlv3.Node {
	old := e.origin(after.path)
	if old == nil {
		old = &sourceNode{node: &yamlv3.Node{}}
	} else if reflect.DeepEqual(old.value, after.value) {
		return old.node
	}
	var edited *yamlv3.Node
	switch value := after.value.(type) {
	case map[string]any:
		edited = e.editMapping(old, after, value)
	case []any:
		edited = &yamlv3.Node{Kind: yamlv3.SequenceNode}
		for i := range value {
			edited.Content = append(edited.Content, e.edit(after.item(i)))
		}
	default:
		edited = scalar(value)
	}
	if edited.Kind == old.node.Kind && len(old.node.Content) > 0 {
		edited.Style = old.node.Style
	}
	edited.HeadComment, edited.LineComment, edited.FootComment = old.node.HeadComment, old.node.LineComment, old.node.FootComment
	return edited
}

// editMapping keeps the order of the keys that were there, and puts the others last.
func (e editor) editMapping(old *sourceNode, after located, fields map[string]any) *yamlv3.Node {
	edited, rest := &yamlv3.Node{Kind: yamlv3.MappingNode}, maps.Clone(fields)
	add := func(key *yamlv3.Node, name string) {
		field := after.field(name)
		key.HeadComment, key.LineComment, key.FootComment = "", "", ""
		if from := e.originalKey(field); from != nil && !e.placed[from] {
			e.placed[from] = true
			key.HeadComment, key.LineComment, key.FootComment = from.HeadComment, from.LineComment, from.FootComment
		}
		value := e.edit(field)
		// Beside a block, a comment stands after the key.
		if len(value.Content) > 0 && value.Style&yamlv3.FlowStyle == 0 {
			key.LineComment, value.LineComment = cmp.Or(key.LineComment, value.LineComment), ""
		}
		edited.Content = append(edited.Content, key, value)
		delete(rest, name)
	}
	for _, member := range old.members {
		if _, stays := rest[member.name]; stays {
			add(new(*member.key), member.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		add(scalar(name), name)
	}
	return edited
}

// originalKey returns the key under which a field was written, or nil. A list of one item and that item share a key.
func (e editor) originalKey(field located) *yamlv3.Node {
	old := e.origin(field.path)
	if old == nil {
		old = e.origin(field.path + objectpath.Path{objectpath.Item(0)}.String())
	}
	switch {
	case old == nil:
		return nil
	case old.list != nil:
		return old.list.key
	}
	return old.key
}

// withValidAliases writes out each alias whose anchor was edited, is gone, or now comes after it. anchors holds the anchors seen so far.
func withValidAliases(node *yamlv3.Node, anchors map[string]*yamlv3.Node) *yamlv3.Node {
	if node.Alias != nil && anchors[node.Value] != node.Alias {
		node = expanded(node)
	}
	if node.Anchor != "" {
		anchors[node.Anchor] = node
	}
	// The encoder would write this tag out.
	if node.Tag == "!!merge" {
		node.Tag = ""
	}
	for i, child := range node.Content {
		node.Content[i] = withValidAliases(child, anchors)
	}
	return node
}

// expanded returns a copy of what an alias stands for, with only the alias's own comments.
func expanded(alias *yamlv3.Node) *yamlv3.Node {
	var bare func(*yamlv3.Node) *yamlv3.Node
	bare = func(node *yamlv3.Node) *yamlv3.Node {
		copied := &yamlv3.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Alias: node.Alias}
		for _, child := range node.Content {
			copied.Content = append(copied.Content, bare(child))
		}
		// The encoder cannot be trusted with folded text.
		if copied.Style&yamlv3.FoldedStyle != 0 {
			copied.Style = yamlv3.LiteralStyle
		}
		return copied
	}
	node := bare(alias.Alias)
	node.HeadComment, node.LineComment, node.FootComment = alias.HeadComment, alias.LineComment, alias.FootComment
	return node
}

// scalar encodes a JSON value, which cannot fail.
func scalar(value any) *yamlv3.Node {
	node := &yamlv3.Node{}
	_ = node.Encode(value)
	return node
}
