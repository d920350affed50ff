# Versions that disagree on keys, types and parents, with steps that fan out from v1.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: knots.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Knot, plural: knots}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, required: [rope], properties: {
      rope: {type: object, required: [length], properties: {name: {type: string}, length: {type: integer}}},
      pull: {type: string, enum: [Hard, Soft, Gentle], default: Hard},
      turns: {x-kubernetes-int-or-string: true},
      ends: {type: array, items: {type: string, enum: [left, right]}}}}}}}
  - name: v2
    served: true
    storage: false
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      ropes: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
        items: {type: object, required: [name], properties: {name: {type: string}, length: {type: integer}, wet: {type: boolean}}}},
      pull: {type: string, enum: [Hard, Soft], default: Hard},
      turns: {type: integer, format: int32},
      ends: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}}}}
  - name: v3
    served: true
    storage: false
    schema: {openAPIV3Schema: {type: object, properties: {config: {type: object, properties: {
      pull: {type: string}, extra: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: knots.example.com}
spec:
  steps:
  - {from: v1, to: v2, rules: [{from: .spec.rope, to: ".spec.ropes[0]"}, {from: .spec.pull, to: .spec.pull, values: {Gentle: Soft}}]}
  - {from: v1, to: v3, rules: [{from: .spec, to: .config}]}
