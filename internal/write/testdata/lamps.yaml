# Each version has what the other lacks, and only v1 has subresources.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: lamps, kind: Lamp}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.bulbs, statusReplicasPath: .status.lit}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [room]
            x-kubernetes-validations:
            - {rule: "!has(self.watts) || self.watts != 13", message: unlucky}
            properties:
              room: {type: string}
              bulbs: {type: integer, maximum: 9}
              watts: {type: integer, maximum: 100}
              timerSeconds: {type: integer}
              scenes:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, level: {type: integer}}}
          status:
            type: object
            default: {}
            properties:
              lit: {type: integer, minimum: 0}
              phase: {type: string, default: Dark}
              fault: {type: object, properties: {code: {type: integer}}}
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              room: {type: string}
              count: {type: integer}
              shade: {type: string, maxLength: 5}
              timer: {type: string}
              scenes: {type: array, items: {type: object, properties: {level: {type: integer}}}}
          status:
            type: object
            properties:
              lit: {type: integer}
              fault: {type: object, properties: {code: {type: integer}, detail: {type: string}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: lamps.example.com}
spec:
  steps:
  - from: v1beta1
    to: v1
    rules:
    - {from: .spec.count, to: .spec.bulbs}
    - {from: .spec.timer, to: .spec.timerSeconds, convert: DurationToSeconds}
