# v1 hides spec.max, spec.notes, spec.tier, each step's tty, status.zone, status.node.rack and each condition's reason.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pools.traps.example.com}
spec:
  group: traps.example.com
  scope: Namespaced
  names: {kind: Pool, plural: pools}
  versions:
  - name: v1
    served: true
    storage: false
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              team: {type: string}
              steps:
                type: array
                items: {type: object, required: [name], properties: {name: {type: string}}}
          status:
            type: object
            properties:
              size: {type: integer}
              node: {type: object, properties: {name: {type: string}}}
              conditions:
                type: array
                items: {type: object, properties: {type: {type: string}, status: {type: string}}}
  - name: v2
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.size}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: "!has(self.max) || !has(self.replicas) || self.replicas <= self.max", message: replicas is above max}
            properties:
              replicas: {type: integer}
              max: {type: integer, minimum: 1}
              owner: {type: string}
              notes: {type: string}
              tier: {type: string, default: standard}
              steps:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, tty: {type: boolean}}}
          status:
            type: object
            properties:
              size: {type: integer}
              zone: {type: string}
              node: {type: object, properties: {name: {type: string}, rack: {type: string}}}
              conditions:
                type: array
                items: {type: object, properties: {type: {type: string}, status: {type: string}, reason: {type: string}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: pools.traps.example.com}
spec:
  steps:
  - from: v1
    to: v2
    rules:
    - {from: .spec.size, to: .spec.replicas}
    - {from: .spec.team, to: .spec.owner}
