// Command apidiff compares the exported API under pkg/ with a recorded baseline,
// and fails on a change that would break a caller. It also fails if the docs show
// a name that the baseline lacks, as nothing would guard that name.
//
// It differs from golang.org/x/exp/cmd/apidiff in reading types from the build
// cache, and in recording no file names, so that any machine writes the same baseline.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

func main() {
	baseline := flag.String("baseline", "hack/apidiff/baseline.gz", "the recorded API")
	record := flag.Bool("record", false, "record the present API in place of comparing it")
	flag.Parse()
	if err := run(".", *baseline, *record, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "apidiff:", err)
		os.Exit(1)
	}
}

func run(dir, baseline string, record bool, out io.Writer) error {
	present, err := load(dir)
	if err != nil {
		return err
	}
	if record {
		return write(baseline, present.Packages)
	}
	recorded, err := read(baseline)
	if err != nil {
		return fmt.Errorf("cannot read the baseline: %w", err)
	}
	report := apidiff.ModuleChanges(&apidiff.Module{Path: present.Path, Packages: recorded}, present)
	slices.SortFunc(report.Changes, func(a, b apidiff.Change) int { return strings.Compare(a.Message, b.Message) })
	if err := report.Text(out); err != nil {
		return err
	}
	if slices.ContainsFunc(report.Changes, func(c apidiff.Change) bool { return !c.Compatible }) {
		return errors.New("the exported API would break its callers: keep the old names working")
	}
	return checkDocs(dir, present.Packages, recorded)
}

// checkDocs looks in the docs for each name that is not recorded, written as PACKAGE.Name.
func checkDocs(dir string, present, recorded []*types.Package) error {
	shown := map[string]bool{}
	err := filepath.WalkDir(filepath.Join(dir, "docs"), func(page string, _ os.DirEntry, err error) error {
		if err != nil || filepath.Ext(page) != ".md" {
			return err
		}
		text, err := os.ReadFile(page)
		for _, name := range qualifiedName.FindAll(text, -1) {
			shown[string(name)] = true
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, pkg := range present {
		i := slices.IndexFunc(recorded, func(old *types.Package) bool { return old.Path() == pkg.Path() })
		for _, name := range pkg.Scope().Names() {
			if shown[pkg.Name()+"."+name] && (i < 0 || recorded[i].Scope().Lookup(name) == nil) {
				return fmt.Errorf("the docs show %s.%s, which the baseline lacks: run 'make apidiff-record'", pkg.Name(), name)
			}
		}
	}
	return nil
}

var qualifiedName = regexp.MustCompile(`\w+\.[A-Z]\w*`)

func load(dir string) (*apidiff.Module, error) {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./pkg/...")
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		return nil, errors.New("the packages under pkg/ do not build")
	}
	module := &apidiff.Module{Path: loaded[0].Module.Path}
	for _, pkg := range loaded {
		if !slices.Contains(strings.Split(pkg.PkgPath, "/"), "internal") {
			module.Packages = append(module.Packages, pkg.Types)
		}
	}
	slices.SortFunc(module.Packages, func(a, b *types.Package) int { return strings.Compare(a.Path(), b.Path()) })
	return module, nil
}

func write(baseline string, exported []*types.Package) error {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if err := errors.Join(gcexportdata.WriteBundle(compressor, nil, exported), compressor.Close()); err != nil {
		return err
	}
	return os.WriteFile(baseline, packed.Bytes(), 0o644)
}

func read(baseline string) ([]*types.Package, error) {
	packed, err := os.ReadFile(baseline)
	if err != nil {
		return nil, err
	}
	bundle, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return gcexportdata.ReadBundle(bundle, token.NewFileSet(), map[string]*types.Package{})
}
