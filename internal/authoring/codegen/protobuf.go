package codegen

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (r *run) protobufCode() error {
	if len(r.protobuf) == 0 {
		return nil
	}
	bin := filepath.Join(r.scratch, "bin") + string(filepath.Separator)
	if _, err := goOutput("build", "-o", bin, generators+"go-to-protobuf/protoc-gen-gogo", "golang.org/x/tools/cmd/goimports"); err != nil {
		return err
	}
	// protoc finds files by import path, so the modules are linked into one tree.
	tree := filepath.Join(r.scratch, "src")
	for _, module := range []string{r.module, "k8s.io/apimachinery", "k8s.io/api", "github.com/gogo/protobuf"} {
		if _, err := goOutput("mod", "download", module); err != nil {
			return err
		}
		dir, err := goOutput("list", "-m", "-f", "{{.Dir}}", module)
		if err != nil {
			return err
		}
		link := filepath.Join(tree, module)
		if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
			return err
		}
		if err := os.Symlink(strings.TrimSpace(string(dir)), link); err != nil {
			return err
		}
	}
	imported := slices.Concat([]string{
		"k8s.io/apimachinery/pkg/util/intstr",
		"k8s.io/apimachinery/pkg/api/resource",
		"k8s.io/apimachinery/pkg/runtime/schema",
		"k8s.io/apimachinery/pkg/runtime",
		"k8s.io/apimachinery/pkg/apis/meta/v1",
	}, r.importedAPIs)
	return r.generate(generators+"go-to-protobuf", nil,
		"--output-dir", tree,
		"--proto-import", filepath.Join(tree, "github.com/gogo/protobuf/protobuf"),
		"--apimachinery-packages", "-"+strings.Join(imported, ",-"),
		"--packages", strings.Join(r.protobuf, ","))
}
