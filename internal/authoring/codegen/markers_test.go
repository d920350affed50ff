package codegen

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func checkComment(t *testing.T, lines ...string) error {
	name := filepath.Join(t.TempDir(), "types.go")
	text := "package v1\n\n// " + strings.Join(lines, "\n//") + "\ntype T struct{}\n\nconst s = `\n// +kubebuilder:default=1`\n"
	if err := os.WriteFile(name, []byte(strings.ReplaceAll(text, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return checkMarkers([]string{name})
}

func TestEachMarkerIsNamedWithItsReplacement(t *testing.T) {
	for marker, want := range map[string]string{
		`validation:Minimum=-1`:              "// +k8s:validation:minimum=-1\n",
		`validation:items:MaxLength:=3`:      "// +k8s:validation:items:maxLength=3\n",
		"validation:Pattern=`^\\d<,$`":       `// +k8s:validation:pattern="^\\d<,$"`,
		`validation:Enum=Allow;"a;b";1`:      `// +k8s:validation:cel[0]:rule="self in [\"Allow\",\"a;b\",1]"`,
		`validation:Optional`:                "// +optional\n",
		`default=Allow`:                      `// +default="Allow"`,
		`default:=5`:                         "// +default=5\n",
		`default={a,b}`:                      `// +default=["a","b"]`,
		`default={size: 1}`:                  `// +default={"size":1}`,
		`object:root=true`:                   "// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object",
		`printcolumn:name="Age",type="date"`: "registry.Version.Columns",
		`subresource:status`:                 "registry.Kind.Status",
		`resource:scope=Cluster`:             "ClusterScoped",
		`validation:ExactlyOneOf=a;b`:        "no counterpart",

		`validation:XValidation:rule="self.a == 'x,y'",message="no"`: `// +k8s:validation:cel[0]:rule="self.a == 'x,y'"` + "\n\t               " + `// +k8s:validation:cel[0]:message="no"`,
	} {
		got := fmt.Sprint(checkComment(t, "+kubebuilder:"+marker))
		if !strings.Contains(got, "types.go:3: +kubebuilder:"+marker+"\n") || !strings.Contains(got, want) {
			t.Errorf("want %q for %s, got:\n%s", want, marker, got)
		}
	}
}

func TestRulesInOneCommentAreNumbered(t *testing.T) {
	got := fmt.Sprint(checkComment(t, `+kubebuilder:validation:XValidation:rule="a"`, `+kubebuilder:validation:XValidation:message="m",rule="b"`))
	if !strings.Contains(got, `cel[0]:rule="a"`) || !strings.Contains(got, `cel[1]:rule="b"`) {
		t.Error(got)
	}
}

func TestMarkersThatLoseNothingMayStay(t *testing.T) {
	if err := checkComment(t, "+kubebuilder:validation:Minimum=1", " +k8s:validation:minimum=1", "+kubebuilder:rbac:groups=a,verbs=get", "Unlike +kubebuilder:default=1"); err != nil {
		t.Error(err)
	}
	if checkComment(t, "+kubebuilder:validation:Minimum=1", " +k8s:validation:minimum=10") == nil {
		t.Error("a replacement with another value passed")
	}
}
