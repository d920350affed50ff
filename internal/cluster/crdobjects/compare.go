package crdobjects

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/workqueue"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/internal/support/printable"
	"github.com/strata/strata/internal/webhook"
)

// Difference is a field that the cluster shows and a kind would not, or would show with another value.
type Difference struct {
	Object  string `json:"object"`
	Version string `json:"version"`
	Path    string `json:"path"`
	// Example tells the two values. It is safe to print.
	Example string `json:"-"`
}

// ListToCompare returns the list that reads a CRD at each served version which the kind has too.
func ListToCompare(crd *CRD, k *kind.Kind) List {
	list := List{CRD: crd, Version: ReadVersion(crd)}
	list.AlsoAt = slices.DeleteFunc(oldcrds.ServedVersions(crd), func(version string) bool { return version == list.Version || k.Version(version) == nil })
	return list
}

// Compare returns the differences of each object, at every version that was read, or else why open failed on it.
func (p Page) Compare(ctx context.Context, k *kind.Kind, open func(Object, *kind.Kind) (kind.Object, error)) ([][]Difference, []error) {
	differences, errs := make([][]Difference, len(p.Objects)), make([]error, len(p.Objects))
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(p.Objects), func(i int) {
		object := p.Objects[i]
		hub, err := open(object, k)
		for _, view := range append([]Object{object}, p.others[object.ID]...) {
			// A list that has outlasted a compaction may hold two states of an object.
			if err == nil && view.Revision == object.Revision {
				var found []Difference
				found, err = view.DifferencesFrom(k, hub)
				differences[i] = append(differences[i], found...)
			}
		}
		errs[i] = err
	})
	return differences, errs
}

// DifferencesFrom compares the object with what the kind shows of hub at the same version. A field that only the kind shows is no difference.
func (o Object) DifferencesFrom(k *kind.Kind, hub kind.Object) (found []Difference, err error) {
	ours, err := viewdiff.Shown(k, hub, o.Version)
	if err != nil {
		return nil, err
	}
	var theirs map[string]any
	if err := utiljson.Unmarshal(o.JSON, &theirs); err != nil {
		return nil, err
	}
	// The webhook gives this mark to a view whose carriers would be too large. It is no part of the object.
	unstructured.RemoveNestedField(theirs, "metadata", "annotations", webhook.IncompleteKey(k.Group))
	differences, _ := viewdiff.Compare(k.Group, theirs, ours)
	for _, d := range differences {
		found = append(found, Difference{
			Object: o.ID.String(), Version: o.Version, Path: "." + d.Path,
			Example: "the cluster shows " + viewdiff.Brief(d.Before) + ", and the files give " + viewdiff.Brief(d.After),
		})
	}
	return found, nil
}

// DifferencesByPath counts the objects that differ at each path and version, and keeps only the first of them.
type DifferencesByPath map[string]*differingObjects

type differingObjects struct {
	first Difference
	last  string
	count int
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// Add takes differences in the order of their objects.
func (byPath DifferencesByPath) Add(differences ...Difference) {
	for _, d := range differences {
		path := listIndex.ReplaceAllString(d.Path, "[*]") + " at " + d.Version
		if byPath[path] == nil {
			byPath[path] = &differingObjects{first: d}
		}
		if objects := byPath[path]; objects.last != d.Object {
			objects.last, objects.count = d.Object, objects.count+1
		}
	}
}

// Lines describes each path. The lines are safe to print.
func (byPath DifferencesByPath) Lines() []string {
	lines := []string{}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		objects := byPath[path]
		lines = append(lines, fmt.Sprintf("%s differs in %s, such as %s: %s",
			printable.String(path), printable.Count(objects.count, "object"), printable.String(objects.first.Object), objects.first.Example))
	}
	return lines
}
