// Package viewdiff compares an object as another converter shows it, such as a
// cluster or its conversion webhook, with the same object as Strata shows it.
package viewdiff

import (
	"maps"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/jsontree"
	"github.com/strata/strata/internal/support/printable"
	"github.com/strata/strata/internal/support/treediff"
)

// Shown returns what a version shows of an object, without carriers.
func Shown(k *kind.Kind, hub kind.Object, version string) (map[string]any, error) {
	view, err := k.Visible(hub, version)
	if err != nil {
		return nil, err
	}
	return Tree(view)
}

// Tree returns a view as its JSON decodes.
func Tree(view kind.Object) (tree map[string]any, err error) {
	encoded, err := kind.Marshal(view)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &tree)
	}
	return tree, err
}

// Compare returns where two objects of a group differ, with their value as Before and ours as After. A field that
// only ours has is no difference but one that they lack; an item that only our list has is a difference.
func Compare(group string, theirs, ours map[string]any) (differences, lacking []treediff.Difference) {
	for _, d := range (treediff.Options{NullIsAbsent: true}).Compare("", withoutBookkeeping(group, theirs), withoutBookkeeping(group, ours)) {
		if d.Change == treediff.Added && !endsInIndex(d.Path) {
			lacking = append(lacking, d)
		} else {
			differences = append(differences, d)
		}
	}
	return differences, lacking
}

// withoutBookkeeping drops the resourceVersion, and the carriers, which Strata reads and then writes anew.
func withoutBookkeeping(group string, object map[string]any) map[string]any {
	metadata, ok := object["metadata"].(map[string]any)
	if !ok {
		return object
	}
	object, metadata = maps.Clone(object), maps.Clone(metadata)
	object["metadata"] = metadata
	delete(metadata, "resourceVersion")
	if annotations, ok := metadata["annotations"].(map[string]any); ok {
		annotations = maps.Clone(annotations)
		for _, key := range carrier.Keys(group) {
			delete(annotations, key)
		}
		if metadata["annotations"] = annotations; len(annotations) == 0 {
			delete(metadata, "annotations")
		}
	}
	return object
}

func endsInIndex(path string) bool {
	return strings.HasSuffix(path, "]") && !strings.HasSuffix(path, `"]`)
}

// Brief words one side of a difference. It is safe to print.
func Brief(value any) string {
	if value == nil {
		return "nothing"
	}
	const longest = 60
	text := jsontree.Text(value)
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	return printable.String(text)
}
