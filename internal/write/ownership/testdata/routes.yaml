# The mode decides which of two fields goes where.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Route, plural: routes}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      mode: {type: string}, ends: {type: object, properties: {near: {type: string}, far: {type: string}}}}}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      mode: {type: string}, ends: {type: object, properties: {source: {type: string}, target: {type: string}}}}}}}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: routes.example.com}
spec:
  steps:
  - from: v1
    to: v2
    rules:
    - from: .spec.ends
      to: .spec.ends
      forward: >-
        object.spec.?mode.orValue('') == 'in' ? {?'source': self.?far, ?'target': self.?near} : {?'source': self.?near, ?'target': self.?far}
      backward: >-
        object.spec.?mode.orValue('') == 'in' ? {?'far': self.?source, ?'near': self.?target} : {?'near': self.?source, ?'far': self.?target}
