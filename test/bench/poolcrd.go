package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
	"github.com/strata/strata/pkg/generated/openapi"
)

// The CRD has two versions, the fewest that need a webhook. Each further one
// would add a watch cache to kube-apiserver.
const poolCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workerpools.workloads.strata.dev}
spec:
  group: workloads.strata.dev
  names: {kind: WorkerPool, plural: workerpools}
  scope: Namespaced
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://never-called.invalid/"}}
  versions:`

const crdVersion = `
  - name: %s
    served: true
    storage: %t
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    additionalPrinterColumns:
    - {name: Desired, type: integer, jsonPath: .spec.replicas}
    - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema: {openAPIV3Schema: %s}
`

// conversionRules do for Strata what the webhook does for the CRD.
const conversionRules = `---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: workerpools.workloads.strata.dev}
spec:
  steps:
  - from: v1beta1
    to: v1
    rules:
    - {from: .spec.container, to: ".spec.template.containers[0]"}
    - {from: .spec.podLabels, to: .spec.template.labels}
`

// poolFiles returns WorkerPool's CRD, which is stored at v1, and its rules.
func poolFiles() (string, error) {
	manifest := poolCRD
	definitions := models(openapi.GetOpenAPIDefinitions(spec.MustCreateRef))
	names := map[string]string{"v1": v1.WorkerPool{}.OpenAPIModelName(), "v1beta1": v1beta1.WorkerPool{}.OpenAPIModelName()}
	for i, version := range []string{"v1", "v1beta1"} {
		schema, err := json.Marshal(definitions.structural(definitions[names[version]].Schema))
		if err != nil {
			return "", err
		}
		manifest += fmt.Sprintf(crdVersion, version, i == 0, schema)
	}
	return manifest + conversionRules, nil
}

type models map[string]common.OpenAPIDefinition

// structural turns Strata's own schema into a CRD's, with its bounds, defaults and list keys.
func (m models) structural(s spec.Schema) spec.Schema {
	switch name := s.Ref.String(); name {
	case "":
	case metav1.ObjectMeta{}.OpenAPIModelName():
		return spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}}}
	case resource.Quantity{}.OpenAPIModelName():
		return spec.Schema{VendorExtensible: spec.VendorExtensible{Extensions: spec.Extensions{"x-kubernetes-int-or-string": true}}}
	default:
		s = m[name].Schema
	}
	// The generator gives each field that is not a pointer its zero as a default.
	if s.Default == "" || s.Default == 0 || s.Type.Contains("object") {
		s.Default = nil
	}
	s.Extensions = maps.Clone(s.Extensions)
	maps.DeleteFunc(s.Extensions, func(name string, _ any) bool { return !strings.HasPrefix(name, "x-kubernetes-list-") })
	s.Properties = maps.Clone(s.Properties)
	for name, property := range s.Properties {
		s.Properties[name] = m.structural(property)
	}
	if s.Items != nil {
		s.Items = &spec.SchemaOrArray{Schema: new(m.structural(*s.Items.Schema))}
	}
	if s.AdditionalProperties != nil {
		s.AdditionalProperties = &spec.SchemaOrBool{Allows: true, Schema: new(m.structural(*s.AdditionalProperties.Schema))}
	}
	return s
}
