// Package codegen runs the Kubernetes code generators, in the right order and
// with the flags that a Strata API needs.
package codegen

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const generators = "k8s.io/code-generator/cmd/"

// sharedModels hold the types that a server's OpenAPI needs beside the API's own.
var sharedModels = []string{
	"k8s.io/apimachinery/pkg/apis/meta/v1",
	"k8s.io/apimachinery/pkg/runtime",
	"k8s.io/apimachinery/pkg/version",
	"k8s.io/apimachinery/pkg/api/resource",
	"k8s.io/apimachinery/pkg/util/intstr",
	"k8s.io/api/autoscaling/v1",
}

// run is one pass of the generators over a module.
type run struct {
	sources
	// out is the output folder, relative to the module's root.
	out     string
	scratch string
	log     io.Writer
}

// Run regenerates everything for the API groups in the folder apis. Both folders
// are relative to the working directory, which is the root of a module.
func Run(apis, out string, log io.Writer) (err error) {
	r := run{out: filepath.Clean(out), log: log}
	if r.sources, err = findSources(apis); err != nil {
		return err
	}
	if _, err := exec.LookPath("protoc"); err != nil && len(r.protobuf) > 0 {
		return fmt.Errorf("%s asks for protobuf, but protoc is not on PATH: install it, for instance as Debian's protobuf-compiler", r.protobuf[0])
	}
	if r.scratch, err = os.MkdirTemp("", "strata-gen"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(r.scratch) }()

	for _, step := range []func() error{
		func() error { return checkMarkers(r.files) },
		func() error { return removeGenerated(apis, out) },
		r.helpers,
		func() error { return checkConversions(r.versionDirs) },
		r.protobufCode, r.openAPI, r.clientCode,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) helpers() error {
	for _, helper := range [][2]string{{"deepcopy-gen", "deepcopy"}, {"defaulter-gen", "defaults"}, {"conversion-gen", "conversion"}} {
		if err := r.generate(generators+helper[0], r.all, "--output-file", "zz_generated."+helper[1]+".go"); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) openAPI() error {
	shared := slices.Concat(sharedModels, r.importedAPIs)
	return r.generate("k8s.io/kube-openapi/cmd/openapi-gen", slices.Concat(shared, r.versions), append(r.output("openapi"),
		"--output-file", "zz_generated.openapi.go",
		"--output-model-name-file", "zz_generated.model_name.go",
		"--readonly-pkg", strings.Join(shared, ","),
		"--report-filename", filepath.Join(r.scratch, "violations"))...)
}

// outputPackage returns the import path of a package in the output folder.
func (r *run) outputPackage(name string) string {
	return path.Join(r.module, filepath.ToSlash(r.out), name)
}

func (r *run) output(name string) []string {
	return []string{"--output-dir", filepath.Join(r.out, name), "--output-pkg", r.outputPackage(name)}
}

// generate runs one generator at the version that the module pins.
func (r *run) generate(generator string, packages []string, flags ...string) error {
	_, _ = fmt.Fprintln(r.log, path.Base(generator))
	cmd := exec.Command("go", slices.Concat([]string{"run", generator}, flags, packages)...)
	cmd.Env = append(os.Environ(), "PATH="+filepath.Join(r.scratch, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	cmd.Stdout, cmd.Stderr = r.log, r.log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s failed: %w", path.Base(generator), err)
	}
	return nil
}

// relative shortens a path in the module for a message.
func relative(name string) string {
	root, _ := os.Getwd()
	return strings.TrimPrefix(name, root+string(filepath.Separator))
}

// goOutput runs the go command and returns what it printed.
func goOutput(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s failed: %w\n%s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout, nil
}
