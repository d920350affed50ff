//go:build e2e

package webhook

import (
	_ "embed"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

//go:embed testdata/pools.yaml
var poolsYAML string

// poolFiles returns the files with a storage version, in a group of their own.
func poolFiles(storage string) string {
	files := strings.ReplaceAll(poolsYAML, "traps.example.com", fmt.Sprintf("n%d.traps.example.com", serial.Add(1)))
	if storage == "v1" {
		files = strings.NewReplacer("storage: false", "storage: true", "storage: true", "storage: false").Replace(files)
	}
	return files
}

// pool is one object, for one test.
type pool struct {
	*installation
	t    *testing.T
	name string
}

func (i *installation) pool(t *testing.T) pool {
	return pool{installation: i, t: t, name: fmt.Sprintf("p%d", serial.Add(1))}
}

const (
	fullSpec   = "{replicas: 2, max: 9, notes: kept, tier: gold, steps: [{name: a, tty: true}, {name: b, tty: false}]}"
	fullStatus = "{size: 1, zone: east, node: {name: one, rack: r1}}"
)

// fullPool returns a pool with hidden fields in its spec and status, which "new" has applied at v2.
func (i *installation) fullPool(t *testing.T) pool {
	p := i.pool(t)
	p.write("apply", "v2", "new", "spec: "+fullSpec)
	p.write("apply", "v2/status", "new", "status: "+fullStatus)
	return p
}

func (p pool) parse(text string) (content map[string]any) {
	p.t.Helper()
	must(p.t, yaml.Unmarshal([]byte(text), &content))
	return content
}

// try sends a body in YAML to a place, which is VERSION or VERSION/SUBRESOURCE. A whole object gets its type and name.
func (p pool) try(method, place, manager, body string) (warnings []string, err error) {
	p.t.Helper()
	version, subresource, _ := strings.Cut(place, "/")
	r := request{method: method, version: version, path: path.Join(p.name, subresource), manager: manager}
	switch method {
	case http.MethodDelete:
	case "json":
		r.body = body
	case "merge":
		r.body = toJSON(p.parse(body))
	default:
		obj := unstructured.Unstructured{Object: p.parse(body)}
		obj.SetGroupVersionKind(p.kind.GroupVersion(version).WithKind(p.kind.Name))
		obj.SetName(p.name)
		r.body = toJSON(obj.Object)
	}
	if method == http.MethodPost {
		r.path = ""
	}
	_, warnings, err = p.do(r)
	return warnings, err
}

func (p pool) write(method, place, manager, body string) (warnings []string) {
	p.t.Helper()
	warnings, err := p.try(method, place, manager, body)
	must(p.t, err)
	return warnings
}

// refuse expects a write to fail with a status code and some words, and to store nothing.
func (p pool) refuse(code int32, words, method, place, manager, body string) {
	p.t.Helper()
	before, _, _ := p.do(request{method: http.MethodGet, version: p.kind.StorageVersion, path: p.name})
	_, err := p.try(method, place, manager, body)
	if status, ok := err.(apierrors.APIStatus); !ok || status.Status().Code != code || !strings.Contains(err.Error(), words) {
		p.t.Fatalf("%s at %s gives %.500v; want a %d that says %q", method, place, err, code, words)
	}
	if after, _, _ := p.do(request{method: http.MethodGet, version: p.kind.StorageVersion, path: p.name}); string(after) != string(before) {
		p.t.Fatalf("a refused write changed the object to %.500s", after)
	}
}

func (p pool) get(version string) *unstructured.Unstructured {
	p.t.Helper()
	body, _, err := p.do(request{method: http.MethodGet, version: version, path: p.name})
	must(p.t, err)
	obj := &unstructured.Unstructured{}
	must(p.t, obj.UnmarshalJSON(body))
	return obj
}

// asOldClient returns the object at v1 without annotations and managedFields, and with the given top-level fields.
func (p pool) asOldClient(fields string) string {
	obj := p.get("v1")
	obj.SetAnnotations(nil)
	obj.SetManagedFields(nil)
	for name, value := range p.parse(fields) {
		obj.Object[name] = value
	}
	return toJSON(obj.Object)
}

// shows expects a top-level field to have a value, given as YAML.
func (p pool) shows(version, field, want string) {
	p.t.Helper()
	if got := p.parse(toJSON(p.get(version).Object[field])); !reflect.DeepEqual(got, p.parse(want)) {
		p.t.Errorf("the %s at %s is %.500s, want %.500s", field, version, toJSON(got), want)
	}
}

// owned returns all that a manager owns, as text.
func (p pool) owned(manager string) (fields string) {
	for _, entry := range p.get("v2").GetManagedFields() {
		if entry.Manager == manager || manager == "" {
			fields += string(entry.FieldsV1.GetRawBytes())
		}
	}
	return fields
}

func (p pool) ownsHiddenFields() {
	p.t.Helper()
	owned := p.owned("new")
	for _, name := range []string{"max", "notes", "tier", "tty", "zone", "rack"} {
		if !strings.Contains(owned, `"f:`+name+`"`) {
			p.t.Errorf("the first manager no longer owns %s, but only %s", name, owned)
		}
	}
	if all := p.owned(""); strings.Contains(all, "carried") {
		p.t.Errorf("a carrier has an owner: %s", all)
	}
}

func withReplicas(count string) string {
	return strings.Replace(fullSpec, "replicas: 2", "replicas: "+count, 1)
}
