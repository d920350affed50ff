apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: timers.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Timer, plural: timers}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {label: {type: string}}}
          status: {type: object, properties: {phase: {type: string}}}
  - name: v2
    served: true
    storage: false
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {label: {type: string}, minutes: {type: integer}, note: {type: string}}}
          status: {type: object, properties: {phase: {type: string}, rings: {type: integer}}}
  - name: v3
    served: true
    storage: false
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {label: {type: string}, seconds: {type: integer}}}
          status: {type: object, properties: {phase: {type: string}, rings: {type: integer}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: timers.example.com}
spec:
  steps:
  - from: v2
    to: v3
    rules:
    - {from: .spec.minutes, to: .spec.seconds, forward: self * 60, backward: self / 60}
