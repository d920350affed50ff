package oldcrds

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func widgetKind(t *testing.T) *kind.Kind {
	set, err := crdfiles.Read("../../../test/adopt/testdata/api")
	check(t, err)
	kinds, err := set.Kinds()
	check(t, err)
	return kinds[slices.IndexFunc(kinds, func(k *kind.Kind) bool { return k.Name == "Widget" })]
}

type edit func(*crd)

func edited(c *crd, edits ...edit) *crd {
	c = c.DeepCopy()
	for _, e := range edits {
		e(c)
	}
	return c
}

func hide(c *crd) {
	for i := range c.Spec.Versions {
		c.Spec.Versions[i].Served = false
	}
}

func specFields(c *crd) map[string]apiextensionsv1.JSONSchemaProps {
	return c.Spec.Versions[len(c.Spec.Versions)-1].Schema.OpenAPIV3Schema.Properties["spec"].Properties
}

func setField(name string, schema apiextensionsv1.JSONSchemaProps) edit {
	return func(c *crd) { specFields(c)[name] = schema }
}

// review returns the answer, and the CRD that the cluster would then store.
func review(t *testing.T, r Reviewer, old, updated *crd) (*admissionv1.AdmissionResponse, *crd) {
	t.Helper()
	request := &admissionv1.AdmissionRequest{}
	var err error
	request.OldObject.Raw, err = json.Marshal(old)
	check(t, err)
	request.Object.Raw, err = json.Marshal(updated)
	check(t, err)
	response, err := r.Review(request)
	check(t, err)
	if response.Patch == nil {
		return response, updated
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	check(t, err)
	patched, err := patch.Apply(request.Object.Raw)
	check(t, err)
	stored, err := decode(patched)
	check(t, err)
	return response, stored
}

func wantRefusal(t *testing.T, response *admissionv1.AdmissionResponse, text string) {
	t.Helper()
	if response.Allowed != (text == "") || (!response.Allowed && !strings.Contains(response.Result.Message, text)) {
		t.Fatalf("got %+v, want the refusal %q", response.Result, text)
	}
}

func TestAChangeIsRefusedUnlessTheFilesHaveIt(t *testing.T) {
	k := widgetKind(t)
	files := edited(k.CRD, func(c *crd) { c.Generation = 4 })
	hidden := edited(files, hide)
	withoutColour := func(c *crd) { delete(specFields(c), "colour") }
	withWeight := setField("weight", apiextensionsv1.JSONSchemaProps{Type: "integer"})
	for title, test := range map[string]struct {
		old, updated *crd
		moving       bool
		refusal      string
		reviewedAt   string
	}{
		"applied again":             {old: hidden, updated: files},
		"created again":             {updated: files, reviewedAt: "0"},
		"created with a new field":  {updated: edited(files, withWeight), refusal: "weight"},
		"a new field":               {old: hidden, updated: edited(files, withWeight), refusal: "versions.v1.schema.openAPIV3Schema.properties.spec.properties.weight"},
		"a new field, unserved":     {old: hidden, updated: edited(hidden, withWeight), refusal: "weight"},
		"a field that files have":   {old: edited(hidden, withoutColour), updated: files, reviewedAt: "4"},
		"behind the files":          {old: edited(hidden, withoutColour), updated: edited(files, withoutColour)},
		"rolled back":               {old: hidden, updated: edited(files, withoutColour), refusal: "colour"},
		"behind, with a new field":  {old: edited(hidden, withoutColour), updated: edited(files, withoutColour, withWeight), refusal: "weight. Give"},
		"a description":             {old: hidden, updated: edited(files, setField("colour", apiextensionsv1.JSONSchemaProps{Type: "string", Description: "New."})), reviewedAt: "4"},
		"a field named description": {old: hidden, updated: edited(files, setField("description", apiextensionsv1.JSONSchemaProps{Type: "string"})), refusal: "description"},
		"a short name":              {old: hidden, updated: edited(files, func(c *crd) { c.Spec.Names.ShortNames = []string{"w"} }), refusal: "names.shortNames"},
		"a version switched off":    {old: hidden, updated: edited(files, func(c *crd) { c.Spec.Versions[0].Served = false }), refusal: "versions.v1alpha1.served"},
		"a version removed":         {old: hidden, updated: edited(files, func(c *crd) { c.Spec.Versions = c.Spec.Versions[1:] }), refusal: "versions.v1alpha1"},
		"another webhook":           {old: hidden, updated: edited(hidden, func(c *crd) { c.Spec.Conversion.Strategy = apiextensionsv1.WebhookConverter })},
		"during a move":             {old: hidden, updated: files, moving: true, refusal: "is moving"},
		"a label during a move":     {old: hidden, updated: edited(hidden, func(c *crd) { c.Labels = map[string]string{"a": "b"} }), moving: true},
		"over the raw version":      {old: edited(hidden, func(c *crd) { c.Spec.Versions[0].Name = RawVersion }), updated: files, refusal: "is moving"},
	} {
		t.Run(title, func(t *testing.T) {
			response, stored := review(t, Reviewer{Program: "strata", Kind: k, Served: k.VersionNames(), Moving: test.moving}, test.old, test.updated)
			wantRefusal(t, response, test.refusal)
			if served, mark := ServedVersions(stored), stored.Annotations[ReviewedAnnotation]; response.Allowed && (len(served) > 0 || mark != test.reviewedAt) {
				t.Errorf("it serves %v, and is marked %q", served, mark)
			}
		})
	}
}

// A restored etcd can say that a group is adopted while its CRDs have the clients.
func TestACRDThatServesIsNeverHiddenByAReview(t *testing.T) {
	k := widgetKind(t)
	response, stored := review(t, Reviewer{Kind: k, Served: k.VersionNames()}, edited(k.CRD, func(c *crd) { delete(specFields(c), "colour") }), k.CRD)
	if !response.Allowed || len(ServedVersions(stored)) != 2 {
		t.Errorf("got %+v", response)
	}
}

func TestTheCRDOfAGoKindMayGainOnlyItsFields(t *testing.T) {
	catalog, err := kind.NewCatalog("strata", install.AddToScheme, openapi.GetOpenAPIDefinitions, []kind.Declaration{workerpool.Resource()})
	check(t, err)
	type props = apiextensionsv1.JSONSchemaProps
	object := func(name string, field props) props { return props{Properties: map[string]props{name: field}} }
	containersWith := func(name string) edit {
		return setField("template", object("containers", props{Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(object(name, props{}))}}))
	}
	old := &crd{Spec: apiextensionsv1.CustomResourceDefinitionSpec{Versions: []crdVersion{{
		Name: "v1", Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: new(object("spec", object("longGone", props{})))},
	}}}}
	for name, refusal := range map[string]string{"image": "", "weight": "spec.template.containers[*].weight of v1. Upgrade its servers"} {
		response, _ := review(t, Reviewer{Kind: catalog.Kinds[0]}, old, edited(old, containersWith(name)))
		wantRefusal(t, response, refusal)
	}
}

func TestToolsThatNeedAServedCRDAreFound(t *testing.T) {
	served := widgetKind(t).CRD
	check(t, CheckCanHide(edited(served, func(c *crd) { c.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1"}} })))
	for tool, mark := range map[string]edit{
		"Cluster API": func(c *crd) { c.Annotations = map[string]string{clusterAPIAnnotation: "1"} },
		"OLM":         func(c *crd) { c.Annotations = map[string]string{olmAnnotationPrefix + "0a1b": "ns/operator.v1"} },
		"Crossplane":  func(c *crd) { c.OwnerReferences = []metav1.OwnerReference{{APIVersion: "pkg.crossplane.io/v1"}} },
	} {
		if err := CheckCanHide(edited(served, mark)); err == nil || !strings.Contains(err.Error(), tool) {
			t.Errorf("%s gives %v", tool, err)
		}
		check(t, CheckCanHide(edited(served, mark, hide)))
	}
}

func TestNobodyOwnsTheVersionsOfAHiddenCRD(t *testing.T) {
	entry := func(manager, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	onlyVersions := entry("strata-adopt", `{"f:spec":{"f:versions":{}}}`)
	kept := WithoutOwnersOfVersions([]metav1.ManagedFieldsEntry{onlyVersions, entry("helm", `{"f:spec":{"f:group":{},"f:versions":{}}}`)})
	if len(kept) != 1 || kept[0].FieldsV1.GetRawString() != `{"f:spec":{"f:group":{}}}` {
		t.Errorf("got %v", kept)
	}
	if kept := WithoutOwnersOfVersions([]metav1.ManagedFieldsEntry{onlyVersions}); len(kept) != 1 || kept[0].Manager != "" {
		t.Errorf("the last entry gives %v, which would not clear the list", kept)
	}
}
