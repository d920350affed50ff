package typed_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry"
)

func (d *declaration) kind(t *testing.T) *kind.Kind {
	catalog, err := d.catalog()
	if err != nil {
		t.Fatal(err)
	}
	return catalog.Kinds[0]
}

func asJSON(t *testing.T, fields string) []byte {
	text, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestDecodeNamesTheFieldOfABadValue(t *testing.T) {
	k := sound().kind(t)
	const second = "spec: {template: {containers: [{name: a}, {name: '1e-999999999', resources: {limits: {cpu: '1', memory: '%s'}}}]}}"
	for fields, want := range map[string]string{
		fmt.Sprintf(second, "lots"):                          "spec.template.containers[1].resources.limits.memory: Invalid value: quantities must match",
		fmt.Sprintf(second, "1e-999999999"):                  "spec.template.containers[1].resources.limits.memory: Invalid value: a quantity is malformed or past the limit",
		"status: {conditions: [{lastTransitionTime: soon}]}": "status.conditions[0].lastTransitionTime: Invalid value: parsing time",
		"spec: {replicas: many}":                             "spec.replicas of type int32",
	} {
		if _, _, err := k.Decode(asJSON(t, fields), "v1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", fields, want, err)
		}
	}
}

func TestADateColumnShowsAnAge(t *testing.T) {
	then := time.Now().Add(-100 * 24 * time.Hour)
	for _, c := range []struct{ cell, want any }{
		{then, "100d"}, {metav1.NewTime(then), "100d"}, {new(metav1.NewTime(then)), "100d"}, {then.Format(time.RFC3339), "100d"},
		{(*metav1.Time)(nil), nil}, {"", nil}, {"3m", "3m"},
	} {
		d := sound()
		d.pools.Versions[0].Columns = []registry.Column[pool]{{Name: "Last", Type: "date", Value: func(pool) any { return c.cell }}}
		k := d.kind(t)
		if cells, err := k.Versions[0].Table.Row(k.New()); err != nil || cells[1] != c.want {
			t.Errorf("%#v: want %v, got %v, %v", c.cell, c.want, cells, err)
		}
	}
}

// withRule adds a CEL rule to the spec of v1, as a marker on its type would.
func (d *declaration) withRule(rule string) *declaration {
	d.openAPI = func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		models := openapi.GetOpenAPIDefinitions(ref)
		model := models["dev.strata.workloads.v1.WorkerPoolSpec"]
		model.Schema.Extensions = spec.Extensions{"x-kubernetes-validations": []any{map[string]any{"rule": rule, "message": "breaks the rule"}}}
		models["dev.strata.workloads.v1.WorkerPoolSpec"] = model
		return models
	}
	return d
}

func TestMarkersAreEnforced(t *testing.T) {
	const template = "template: {containers: [{name: a, image: a, resources: {limits: {cpu: 1500m}}}]}"
	const carried = `metadata: {name: it, annotations: {workloads.strata.dev/carried-spec: '{"format":1,"fields":{"spec.template.containers[1:]":[{"name":"%s","image":"b"}]}}'}}`
	for name, c := range map[string]struct{ version, subresource, old, fields, want string }{
		"a sound object":     {version: "v1", fields: "spec: {" + template + "}"},
		"a bound":            {version: "v1", fields: "spec: {replicas: 10001, " + template + "}", want: "spec.replicas: Invalid value: 10001"},
		"an enum":            {version: "v1", fields: "spec: {strategy: Other, " + template + "}", want: "spec.strategy: Unsupported value"},
		"a required field":   {version: "v1", fields: "spec: {template: {containers: [{name: a}]}}", want: "spec.template.containers[0].image: Required value"},
		"a repeated key":     {version: "v1", fields: "spec: {template: {containers: [{name: a, image: a}, {name: a, image: b}]}}", want: "containers[1]: Duplicate value"},
		"another version":    {version: "v1alpha1", fields: "spec: {size: -1, image: a}", want: "spec.size: Invalid value: -1"},
		"a count":            {version: "v1alpha1", subresource: "scale", old: "spec: {image: a}", fields: "spec: {size: -1, image: a}", want: "spec.replicas: Invalid value: -1"},
		"a status":           {version: "v1", subresource: "status", old: "spec: {" + template + "}", fields: "spec: {" + template + "}, status: {replicas: -1}", want: "status.replicas"},
		"a rule":             {version: "v1", old: "spec: {replicas: 2, " + template + "}", fields: "spec: {replicas: 1, " + template + "}", want: "breaks the rule"},
		"a rule that holds":  {version: "v1", old: "spec: {replicas: 2, " + template + "}", fields: "spec: {replicas: 3, " + template + "}"},
		"an earlier fault":   {version: "v1", old: "spec: {template: {containers: [{name: a}]}}", fields: "spec: {template: {containers: [{name: a, command: [x]}]}}"},
		"a sound carrier":    {version: "v1alpha1", fields: fmt.Sprintf(carried, "b") + ", spec: {image: a}"},
		"an unsound carrier": {version: "v1alpha1", fields: fmt.Sprintf(carried, "B!") + ", spec: {image: a}", want: "invalid at v1 (spec.template.containers[1].name"},
	} {
		d := sound().withRule("self.replicas >= oldSelf.replicas")
		k := d.kind(t)
		state := func(fields string) *kind.Views {
			if fields == "" {
				return k.Views(nil)
			}
			hub, err := k.Unmarshal(asJSON(t, fields), c.version)
			if err != nil {
				t.Fatal(err)
			}
			hub.SetName("it")
			return k.Views(hub)
		}
		errs := k.Validate(t.Context(), kind.Change{
			Version: c.version, Subresource: c.subresource, Old: state(c.old), New: state(c.fields), Served: func(string) bool { return true },
		}).Errors
		if refused := c.want != ""; refused != (len(errs) > 0) || refused && !strings.Contains(fmt.Sprint(errs), c.want) {
			t.Errorf("%s: want %q, got %v", name, c.want, errs)
		}
	}
}

func TestARuleThatDoesNotCompileStopsTheServer(t *testing.T) {
	d := sound().withRule("self.replicaz > 0")
	if err := d.kind(t).Prepare(); err == nil || !strings.Contains(err.Error(), "undefined field 'replicaz'") {
		t.Errorf("got %v", err)
	}
}
