# Fields in which some changes at v1 do not show at v2.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lookalikes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Lookalike, plural: lookalikes}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      when: {type: string, enum: [Stop, Next, Preempt], default: Next}, millis: {type: integer}, zone: {type: string}}}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      when: {type: string, enum: [Stop, Next], default: Next}, seconds: {type: integer}, region: {type: string, default: north}}}}}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: lookalikes.example.com}
spec:
  steps:
  - from: v1
    to: v2
    rules:
    - {from: .spec.when, to: .spec.when, values: {Preempt: Stop}}
    - {from: .spec.millis, to: .spec.seconds, forward: self / 1000, backward: self * 1000}
    - {from: .spec.zone, to: .spec.region}
