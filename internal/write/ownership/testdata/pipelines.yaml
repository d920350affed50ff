# A kind with a rule of each sort, in which every version hides something that another shows.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.ci.example.com
spec:
  group: ci.example.com
  scope: Namespaced
  names: {kind: Pipeline, plural: pipelines, singular: pipeline}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.ready}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer, default: 1}
              retention: {type: integer, default: 7}
              mode: {type: string, enum: [fast, safe]}
              schedule: {type: string}
              timeout: {type: string}
              notifyEmail: {type: string}
              keySize: {type: integer}
              env: {type: object, additionalProperties: {type: string}}
              tags: &tags {type: array, items: {type: string}, x-kubernetes-list-type: set}
              cache:
                type: object
                properties: {path: {type: string}}
              volume:
                type: object
                required: [class]
                properties: {class: {type: string}}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, port: {type: integer}, legacy: {type: boolean}}
              steps:
                type: array
                items:
                  type: object
                  properties: {name: {type: string}, image: {type: string}, tty: {type: boolean}}
              hooks:
                type: array
                items:
                  type: object
                  properties: {url: {type: string}}
          status:
            type: object
            properties:
              ready: {type: integer}
  - name: v2
    served: true
    storage: false
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.readyReplicas}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              replicas: &count {type: integer, default: 1}
              retention: &retention {type: integer, default: 30}
              mode: &mode {type: string, enum: [Fast, Safe, Paranoid]}
              schedule: &schedule
                type: object
                properties: {minute: {type: string}, hour: {type: string}}
              timeoutSeconds: {type: integer}
              key: &key
                type: object
                properties: {size: {type: integer}, algorithm: {type: string}}
              env: &env
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, value: {type: string}}
              tags: *tags
              cache: &cache
                type: object
                properties: {path: {type: string}, shared: {type: boolean}}
              volume: &volume
                type: object
                required: [class]
                properties: {class: {type: string}, encrypted: {type: boolean}}
              endpoints: &endpoints
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, port: {type: integer}, tls: {type: boolean}}
              steps: &steps
                type: array
                items:
                  type: object
                  properties: {name: {type: string}, image: {type: string}, retries: {type: integer}}
              hooks: &hooks
                type: array
                items:
                  type: object
                  properties: {url: {type: string}, secret: {type: string}}
          status: &status
            type: object
            properties:
              readyReplicas: {type: integer}
              phase: {type: string}
  - name: v3
    served: true
    storage: false
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.workers, statusReplicasPath: .status.readyReplicas}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              workers: *count
              retention: *retention
              mode: *mode
              schedule: *schedule
              timeoutSeconds: {type: integer}
              key: *key
              env: *env
              tags: *tags
              cache: *cache
              volume: *volume
              network:
                type: object
                properties: {endpoints: *endpoints}
              steps: *steps
              hooks: *hooks
          status: *status
---
apiVersion: strata.dev/v1
kind: Conversion
metadata:
  name: pipelines.ci.example.com
spec:
  steps:
  - from: v1
    to: v2
    rules:
    - {from: .spec.size, to: .spec.replicas}
    - {from: .spec.mode, to: .spec.mode, values: {fast: Fast, safe: Safe}}
    - {from: .spec.timeout, to: .spec.timeoutSeconds, convert: DurationToSeconds}
    - {from: .spec.keySize, to: .spec.key.size}
    - {from: .spec.env, to: .spec.env, convert: MapToList, key: name, value: value}
    - {from: .spec.ports, to: .spec.endpoints}
    - {from: .spec.steps, to: .spec.steps, keys: [name]}
    - {from: .status.ready, to: .status.readyReplicas}
    - from: .spec.schedule
      to: .spec.schedule
      forward: >-
        ['minute', 'hour'].transformMapEntry(i, part, self.split(' ')[i] != '*', {part: self.split(' ')[i]})
      backward: >-
        self.?minute.orValue('*') + ' ' + self.?hour.orValue('*') + ' * * *'
  - from: v2
    to: v3
    rules:
    - {from: .spec.replicas, to: .spec.workers}
    - {from: .spec.endpoints, to: .spec.network.endpoints}
