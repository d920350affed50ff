package schemacheck

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/strata/strata/internal/kind"
)

const lamps = `
type: object
x-kubernetes-validations: [{rule: "self.metadata.name != 'taken'", fieldPath: .spec}]
properties:
  spec:
    type: object
    required: [room]
    properties:
      room: {type: string}
      watts: {type: integer, maximum: 100}
      count: {type: integer}
      serial: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
      dim: {type: integer, x-kubernetes-validations: [{rule: self < 10}]}
      tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
      steps:
        type: array
        items: {type: integer, maximum: 5}
  status:
    type: object
    properties:
      heat: {type: integer, minimum: 0}
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parseSchema(t *testing.T, text string) Schema {
	var published apiextensionsv1.JSONSchemaProps
	check(t, yaml.Unmarshal([]byte(text), &published))
	s := Schema{
		Kind: schema.GroupVersionKind{Group: "home.example.com", Version: "v1", Kind: "Lamp"}, Props: &apiextensions.JSONSchemaProps{},
		Scale: &apiextensions.CustomResourceSubresourceScale{SpecReplicasPath: ".spec.count", StatusReplicasPath: ".status.count"},
	}
	check(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&published, s.Props, nil))
	var err error
	s.Structural, err = structuralschema.NewStructural(s.Props)
	check(t, err)
	return s
}

func newValidator(t *testing.T) *Validator {
	v, err := New(parseSchema(t, lamps))
	check(t, err)
	return v
}

// lamp returns nil for no text.
func lamp(t *testing.T, v *Validator, name, text string) Object {
	if text == "" {
		return nil
	}
	var content map[string]any
	check(t, yaml.Unmarshal([]byte("{"+text+"}"), &content))
	return v.Object(content, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func rulesSkipped(err *field.Error) bool {
	return strings.HasPrefix(err.Detail, "some validation rules were not checked")
}

func refused(errs field.ErrorList) string {
	var fields []string
	for _, err := range slices.DeleteFunc(slices.Clone(errs), rulesSkipped) {
		fields = append(fields, err.Field)
	}
	slices.Sort(fields)
	return strings.Join(fields, " ")
}

func TestValidate(t *testing.T) {
	v := newValidator(t)
	for name, c := range map[string]struct{ old, new, subresource, refused string }{
		"valid":                       {new: "spec: {room: a, watts: 100}"},
		"taken":                       {new: "spec: {room: a}", refused: "spec"},
		"all faults together":         {new: "spec: {watts: 101, tags: [a, a]}", refused: "spec.room spec.tags[1] spec.watts"},
		"a rule":                      {new: "spec: {room: a, dim: 10}", refused: "spec.dim"},
		"the count of /scale":         {new: "spec: {room: a, count: -1}", refused: ".spec.count"},
		"a transition on create":      {new: "spec: {room: a, serial: a}"},
		"a transition":                {old: "spec: {room: a, serial: a}", new: "spec: {room: a, serial: b}", refused: "spec.serial"},
		"old faults stay":             {old: "spec: {room: a, watts: 200, dim: 20}", new: "spec: {room: b, watts: 200, dim: 20}"},
		"old faults are changed":      {old: "spec: {room: a, watts: 200, dim: 20}", new: "spec: {room: a, watts: 150, dim: 15}", refused: "spec.dim spec.watts"},
		"an old fault in a new list":  {old: "spec: {room: a, steps: [9]}", new: "spec: {room: a, steps: [1, 9]}", refused: "spec.steps[1]"},
		"/status":                     {old: "spec: {room: a}", new: "spec: {room: a}, status: {heat: -1}", subresource: kind.StatusSubresource, refused: "status.heat"},
		"/status ignores spec faults": {old: "spec: {}", new: "spec: {}, status: {heat: 1}", subresource: kind.StatusSubresource},
	} {
		objectName := strings.NewReplacer(" ", "-", "/", "").Replace(name)
		errs := v.Validate(t.Context(), lamp(t, v, objectName, c.new), lamp(t, v, objectName, c.old), c.subresource)
		if got := refused(errs); got != c.refused {
			t.Errorf("%s: refused %q, want %q: %v", name, got, c.refused, errs)
		}
	}
}

func TestCheckRules(t *testing.T) {
	check(t, CheckRules(parseSchema(t, lamps).Structural))
	for _, rule := range []string{"self <", "self.missing", "self + 1"} {
		err := CheckRules(parseSchema(t, strings.Replace(lamps, "self < 10", rule, 1)).Structural)
		if err == nil || !strings.Contains(err.Error(), `the rule "`+rule+`"`) {
			t.Errorf("%s: got %v", rule, err)
		}
	}
}
