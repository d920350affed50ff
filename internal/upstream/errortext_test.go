package upstream_test

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/server/healthz"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/upstream"
)

// wantInSource is for an error that only a whole server produces.
func wantInSource(t *testing.T, pkg, file, text string) {
	t.Helper()
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", pkg).Output()
	if err != nil {
		t.Fatal(err)
	}
	if source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), file)); err != nil || !bytes.Contains(source, []byte(text)) {
		t.Errorf("%s of %s no longer has %q (%v)", file, pkg, text, err)
	}
}

func TestAPatchErrorQuotesThePatchedObject(t *testing.T) {
	wantInSource(t, "k8s.io/apiserver/pkg/endpoints/handlers", "patch.go", `field.Invalid(field.NewPath("patch"), string(patchedObjJS), err.Error())`)
	const object = `{"a":"é\n\"<"}`
	err := apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), object, "it does not decode")})
	if got, found := upstream.PatchedObject(err); !found || string(got) != object {
		t.Errorf("got %s from %v", got, err)
	}
}

func TestAPolicyTellsThatItsParametersAreNotSynced(t *testing.T) {
	wantInSource(t, "k8s.io/apiserver/pkg/admission/plugin/policy/generic", "policy_dispatcher.go", upstream.ParametersNotSynced)
}

func TestADuplicateFieldIsToldFromAnUnknownOne(t *testing.T) {
	strict, err := kjson.UnmarshalStrict([]byte(`{"A": 1, "A": 2, "duplicate": 3}`), &struct{ A int }{})
	if err != nil || len(strict) != 2 || !upstream.IsDuplicateField(strict[0]) || upstream.IsDuplicateField(strict[1]) {
		t.Errorf("got %v and %v", strict, err)
	}
}

func TestReadinessNamesItsFailedChecks(t *testing.T) {
	mux := http.NewServeMux()
	healthz.InstallReadyzHandler(mux, healthz.PingHealthz, healthz.NamedCheck("etcd", func(*http.Request) error { return errors.New("it is away") }))
	get := func(path string) string {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		return answer.Body.String()
	}
	if got := upstream.FailedChecks(get("/readyz")); !slices.Equal(got, []string{"etcd"}) {
		t.Errorf("the failed checks are %q", got)
	}
	if got := upstream.CheckFailure(get("/readyz/etcd")); got != "it is away" {
		t.Errorf("the reason is %q", got)
	}
}
