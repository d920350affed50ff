package crd_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/apitest"
	"github.com/strata/strata/pkg/crd"
)

// v1 is not served, and v3 is joined by a rule.
const bells = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: bells.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Bell, plural: bells}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}}
  versions:
  - {name: v1, served: false, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      tone: {type: string}, old: {type: boolean}}}}}}}
  - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      sound: {type: string}, count: {type: integer, minimum: 0, maximum: 9}}}}}}}
  - {name: v3, served: true, storage: false, subresources: {status: {}, scale: {specReplicasPath: .spec.rings, statusReplicasPath: .status.rings}},
     schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, properties: {sound: {type: string}, rings: {type: integer, minimum: 0, maximum: 9}}},
      status: {type: object, properties: {rings: {type: integer, minimum: 0, maximum: 9}}}}}}}
`

const bellRules = `{apiVersion: strata.dev/v1, kind: Conversion, metadata: {name: bells.example.com},
 spec: {steps: [{from: v2, to: v3, rules: [{from: .spec.count, to: .spec.rings}]}]}}`

type bellV1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Tone string `json:"tone,omitempty"`
	} `json:"spec"`
}

type bellV2 struct {
	metav1.TypeMeta `json:",inline"`
	Spec            struct {
		Sound string `json:"sound,omitempty"`
	} `json:"spec"`
}

func up(in *bellV1, out *bellV2) error {
	switch in.Spec.Tone {
	case "fail":
		return errors.New("no such tone")
	case "panic":
		panic("cracked")
	case "who":
		out.Spec.Sound = in.Name + " " + in.APIVersion + " " + out.APIVersion
	default:
		out.Spec.Sound = strings.ToUpper(in.Spec.Tone)
	}
	return nil
}

func down(in *bellV2, out *bellV1) error {
	out.Spec.Tone, out.Annotations = strings.ToLower(in.Spec.Sound), map[string]string{"saved": in.Spec.Sound}
	return nil
}

func bellAPI(steps ...crd.Step) apiserver.API {
	files := fstest.MapFS{"crds/bells.yaml": {Data: []byte(bells)}, "rules.yaml": {Data: []byte(bellRules)}}
	return apiserver.API{Name: "bells", Resources: crd.Resources(files, steps...)}
}

func step(forward func(*bellV1, *bellV2) error) crd.Step {
	return crd.Funcs("bells.example.com", "v1", "v2", forward, down)
}

func TestAStepLosesNothingWhateverItDoes(t *testing.T) {
	convert := func(manifest, to string) string {
		var out, notes bytes.Buffer
		options := apiserver.Options{Stdin: strings.NewReader(manifest), Stdout: &out, Stderr: &notes}
		if err := apiserver.Run(t.Context(), bellAPI(step(up)), []string{"convert", "-f", "-", "--to", to}, options); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	for tone, sound := range map[string]string{"Ding": "sound: DING", "who": "sound: a example.com/v1 example.com/v2", "fail": "", "panic": ""} {
		original := "apiVersion: example.com/v1\nkind: Bell\nmetadata:\n  name: a\nspec:\n  old: true\n  tone: " + tone + "\n"
		there := convert(original, "v3")
		if !strings.Contains(there, sound) || sound == "" && strings.Contains(there, "  sound:") {
			t.Errorf("want %q at v3, got\n%s", sound, there)
		}
		if back := convert(there, "v1"); back != original {
			t.Errorf("got back\n%s", back)
		}
	}
}

func TestLossless(t *testing.T) {
	apitest.Lossless(t, bellAPI(step(up)), apitest.Options{Objects: 20})
}

func TestLosslessFindsABadStep(t *testing.T) {
	var calls atomic.Int64
	alwaysFails := apitest.Fill(func(obj *unstructured.Unstructured, _ *rand.Rand) {
		if obj.GetAPIVersion() == "example.com/v1" {
			obj.Object["spec"] = map[string]any{"tone": "fail"}
		}
	})
	for want, err := range map[string]error{
		"no such tone": apitest.Check(t.Context(), bellAPI(step(up)), apitest.Options{Objects: 5, Fill: []apitest.Filler{alwaysFails}}),
		"is not deterministic: spec.sound": apitest.Check(t.Context(), bellAPI(step(func(_ *bellV1, out *bellV2) error {
			out.Spec.Sound = strings.Repeat("A", int(calls.Add(1)))
			return nil
		})), apitest.Options{Objects: 5}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestMistakesStopEveryCommand(t *testing.T) {
	for want, api := range map[string]apiserver.API{
		"did you mean bells.example.com?": bellAPI(crd.Funcs("bells", "v1", "v2", up, down)),
		`the version "v4"`:                bellAPI(crd.Funcs("bells.example.com", "v1", "v4", up, down)),
		"cycle":                           bellAPI(crd.Funcs("bells.example.com", "v2", "v3", up, down)),
		"lacks a function":                bellAPI(step(nil)),
		"Webhook":                         {Name: "bells", Resources: crd.Resources(fstest.MapFS{"bells.yaml": {Data: []byte(bells)}})},
		"no CRD":                          {Name: "bells", Resources: crd.Resources(fstest.MapFS{})},
	} {
		if err := apiserver.Run(t.Context(), api, []string{"version"}, apiserver.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
