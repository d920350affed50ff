//go:build e2e

package codegen

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const jobTypes = `
import (
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type Task struct {
	metav1.TypeMeta
	Spec TaskSpec 'json:"spec"'
}

type TaskSpec struct {
	Job batchv1.JobTemplateSpec 'json:"job"'
`

const modelChecker = `package main

import (
	"fmt"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"example.com/tasks/out/openapi"
)

func main() {
	models := openapi.GetOpenAPIDefinitions(spec.MustCreateRef)
	for _, model := range models {
		for _, name := range model.Dependencies {
			if _, ok := models[name]; !ok {
				fmt.Println(name)
			}
		}
	}
	rules := models["com.example.tasks.v1.TaskSpec"].Schema.Properties["mode"]
	fmt.Print(rules.Default, rules.Extensions)
}
`

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(strings.ReplaceAll(text, "'", "`")), 0o600); err != nil {
		t.Fatal(err)
	}
}

// An author follows each message to the letter, and ends with code that builds.
func TestAdviceLeadsToAWorkingModule(t *testing.T) {
	module := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join("..", "..", "..", name))
		if err != nil {
			t.Fatal(err)
		}
		write(t, filepath.Join(module, name), strings.ReplaceAll(string(text), "github.com/strata/strata", "example.com/tasks"))
	}
	t.Chdir(module)
	run := func() string { return fmt.Sprint(Run("apis", "out", io.Discard)) }
	write(t, "apis/tasks/doc.go", "// +k8s:deepcopy-gen=package\n\npackage tasks\n")
	write(t, "apis/tasks/types.go", "package tasks\n"+jobTypes+"Mode string\nRetries int32\nLimit Bound\n}\ntype Bound struct{ N int32 }")
	write(t, "apis/tasks/v1/doc.go", `// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=example.com/tasks/apis/tasks
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.example.tasks.v1

package v1

import "k8s.io/apimachinery/pkg/runtime"

var localSchemeBuilder runtime.SchemeBuilder
`)
	writeVersion := func(markers ...string) {
		write(t, "apis/tasks/v1/types.go", "package v1\n"+jobTypes+strings.Join(markers, "\n")+`
	Mode string 'json:"mode,omitempty"'
	Limit Ceiling 'json:"limit"'
}

type Ceiling struct{ Most int64 'json:"most"' }`)
	}

	writeVersion("// +kubebuilder:default=Fast", "// +kubebuilder:validation:Enum=Fast;Slow", `// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="fixed"`)
	writeVersion(regexp.MustCompile(`// \+.*`).FindAllString(run(), -1)...)

	refusal := run()
	_, functions, found := strings.Cut(refusal, "In apis/tasks/v1:")
	if !found || !strings.Contains(functions, "in.Retries") || strings.Count(functions, "func ") != 3 {
		t.Fatalf("want one function for the missing field and two for the renamed type, got: %s", refusal)
	}
	write(t, "apis/tasks/v1/conversion.go", "package v1\nimport (\n\"example.com/tasks/apis/tasks\"\n\"k8s.io/apimachinery/pkg/conversion\"\n)"+functions)

	if err := Run("apis", "out", t.Output()); err != nil {
		t.Fatal(err)
	}
	write(t, "main.go", modelChecker)
	got, err := goOutput("run", ".")
	if want := `Fastmap[x-kubernetes-validations:[map[message:must be one of ["Fast","Slow"] rule:self in ["Fast","Slow"]] map[message:fixed rule:self == oldSelf]]]`; err != nil || string(got) != want {
		t.Errorf("got %s (%v), want no missing model, and %s", got, err, want)
	}
}
