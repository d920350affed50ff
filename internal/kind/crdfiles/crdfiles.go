// Package crdfiles reads CustomResourceDefinitions and their Conversions from
// files, and checks each CRD as kube-apiserver would.
package crdfiles

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/support/printable"
)

// The limits on what one command reads. docs/reference/crds.md states them.
const (
	maxFiles      = 10_000
	maxTotalBytes = 128 << 20
	// maxCRDBytes is what kube-apiserver takes in one request.
	maxCRDBytes = 3 << 20
	// maxPackedBytes lets a definition fit one value in etcd, and one ConfigMap.
	maxPackedBytes = 1000 << 10
	maxCRDs        = 2000
	maxGroups      = 256
)

// Definition is a CRD and its Conversion.
type Definition struct {
	// File is where the CRD was found.
	File string
	// CRD has its defaults. Of what a cluster adds it has nothing, and its
	// conversion strategy is None.
	CRD *apiextensionsv1.CustomResourceDefinition
	// Webhook is set if the file's conversion strategy is Webhook.
	Webhook bool
	// Conversion is nil if there is none.
	Conversion     *convert.Conversion
	ConversionFile string

	// text is both documents, the same however the files spelled them.
	text []byte
	lean bool
}

// Set is all that some paths hold.
type Set struct {
	// Definitions is in order of group, then of plural.
	Definitions []Definition
	// Skipped counts the documents of other kinds, by kind.
	Skipped map[string]int

	// sources parses each CRD's document anew, as all of them parsed would take many times the size of the files.
	sources map[source]func() (*yamlv3.Node, error)
}

// Read reads files, and folders with their subfolders. Its error is Mistakes;
// the set then has the valid CRDs and their sound rules, so that a caller can
// report on those too.
func Read(paths ...string) (*Set, error) { return read(findPaths(paths), false) }

// ReadLean is Read for a caller that works on one definition at a time. Each lacks
// its versions' schemas, which take most of the memory, until Whole decodes them again.
func ReadLean(paths ...string) (*Set, error) { return read(findPaths(paths), true) }

func findPaths(paths []string) *finder {
	var found finder
	for _, path := range paths {
		found.addPath(path)
	}
	return &found
}

// Whole returns the definition with its schemas.
func (d Definition) Whole() (Definition, error) {
	if !d.lean {
		return d, nil
	}
	d.CRD, d.lean = &apiextensionsv1.CustomResourceDefinition{}, false
	// The text begins with the CRD, as JSON.
	return d, json.NewDecoder(bytes.NewReader(d.text)).Decode(d.CRD)
}

// ReadFS is Read for every file of a file system.
func ReadFS(fsys fs.FS) (*Set, error) {
	var found finder
	found.addFolder(fsys, ".")
	return read(&found, false)
}

func read(found *finder, lean bool) (*Set, error) {
	set := &Set{Skipped: map[string]int{}}
	if found.overLimit {
		return set, found.mistakes
	}
	var documents []Document
	for _, f := range found.files {
		documents = append(documents, split(f)...)
	}
	// The documents are copies.
	found.files = nil
	objects := slices.Concat(inParallel(documents, Document.objects)...)
	set.sources = map[source]func() (*yamlv3.Node, error){}
	for _, o := range slices.Backward(objects) {
		if o.crd != nil {
			set.sources[source{o.file, o.name}] = o.node
		}
	}

	a := assembly{set: set, lean: lean, mistakes: found.mistakes}
	a.checkPaths(found.paths, objects)
	a.assemble(objects, checkCRD)
	return set, a.mistakes.orNil()
}

// inParallel applies f to every item, on every processor.
func inParallel[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(items), func(i int) { results[i] = f(items[i]) })
	return results
}

// Sort puts the definitions in order.
func (s *Set) Sort() {
	slices.SortFunc(s.Definitions, func(a, b Definition) int {
		return cmp.Or(cmp.Compare(a.CRD.Spec.Group, b.CRD.Spec.Group), cmp.Compare(a.CRD.Name, b.CRD.Name))
	})
}

// DescribeSkipped counts the skipped documents in one line. It is empty if there are none.
func (s *Set) DescribeSkipped() string {
	const maxNamed = 8
	total := 0
	var kinds []string
	for _, name := range slices.Sorted(maps.Keys(s.Skipped)) {
		total += s.Skipped[name]
		kinds = append(kinds, fmt.Sprintf("%d %s", s.Skipped[name], printable.String(name)))
	}
	if len(kinds) > maxNamed {
		kinds = append(kinds[:maxNamed], "...")
	}
	switch total {
	case 0:
		return ""
	case 1:
		return "Skipped 1 document of another kind (" + kinds[0] + ")."
	default:
		return fmt.Sprintf("Skipped %d documents of other kinds (%s).", total, strings.Join(kinds, ", "))
	}
}
