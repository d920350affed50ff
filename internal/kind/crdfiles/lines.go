package crdfiles

import (
	"cmp"
	"slices"
	"sync"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/objectpath"
)

// source names a CRD as one file has it.
type source struct{ file, crd string }

// Lines finds the parts of one CRD in its file, which it parses when first asked. A part
// that is not there has the line of its nearest parent, and a CRD that is not there has 0.
type Lines struct {
	root func() place
	keys map[*yamlv3.Node]map[string]place
}

// place is a value, which is nil if it is missing, and the line of its key.
type place struct {
	node *yamlv3.Node
	line int
}

// Lines returns the lines of a CRD that a file of the set has, valid or not.
func (s *Set) Lines(file, crd string) *Lines {
	parse := s.sources[source{file, crd}]
	return &Lines{keys: map[*yamlv3.Node]map[string]place{}, root: sync.OnceValue(func() place {
		if parse != nil {
			if node, err := parse(); err == nil {
				return place{node, node.Line}
			}
		}
		return place{}
	})}
}

// OfKey takes a path in the CRD itself, such as spec.versions[0].name.
func (l *Lines) OfKey(path string) int {
	at := l.root()
	for _, segment := range objectpath.OfError(path) {
		if segment.Items != objectpath.OneItem {
			at = l.follow(at, segment.Name)
		} else if items := at.items(); segment.Position >= 0 && segment.Position < len(items) {
			at = items[segment.Position]
		}
	}
	return at.line
}

// OfField takes a path in the objects of a version. With no path, it returns the line of the version's name.
func (l *Lines) OfField(version string, path objectpath.Path) int {
	versions := l.follow(l.root(), "spec", "versions")
	for _, at := range versions.items() {
		name := l.follow(at, "name")
		if name.node == nil || name.node.Value != version {
			continue
		}
		if len(path) == 0 {
			return name.line
		}
		at = l.follow(at, "schema", "openAPIV3Schema")
		for _, segment := range path {
			inner := l.follow(at, "properties", segment.Name)
			if segment.Items != objectpath.NoItems {
				if inner = l.follow(at, "items"); inner.node == nil {
					inner = l.follow(at, "additionalProperties")
				}
			}
			if inner.node == nil {
				break
			}
			at = inner
		}
		return at.line
	}
	return versions.line
}

func (l *Lines) follow(at place, keys ...string) place {
	for _, key := range keys {
		if at.node == nil || at.node.Kind != yamlv3.MappingNode {
			return place{line: at.line}
		}
		if l.keys[at.node] == nil {
			l.keys[at.node] = map[string]place{}
			for pair := range slices.Chunk(at.node.Content, 2) {
				l.keys[at.node][pair[0].Value] = place{cmp.Or(pair[1].Alias, pair[1]), pair[0].Line}
			}
		}
		at = cmp.Or(l.keys[at.node][key], place{line: at.line})
	}
	return at
}

func (p place) items() (items []place) {
	if p.node != nil && p.node.Kind == yamlv3.SequenceNode {
		for _, item := range p.node.Content {
			items = append(items, place{cmp.Or(item.Alias, item), item.Line})
		}
	}
	return items
}
