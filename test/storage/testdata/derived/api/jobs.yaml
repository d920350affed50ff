# The stored values beside this folder were written with these definitions, so they are never edited.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobs.fixture.example.com
spec:
  group: fixture.example.com
  scope: Namespaced
  names: {plural: jobs, kind: Job}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              timeout: {type: string}
              retries: {type: integer, default: 3}
              mode: {type: string, enum: [fast, slow]}
              image: {type: string}
              env: {type: object, additionalProperties: {type: string}}
              legacy: {type: object, x-kubernetes-preserve-unknown-fields: true}
              steps:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
          status:
            type: object
            properties:
              phase: {type: string}
  - name: v1
    served: true
    storage: false
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              limits:
                type: object
                properties:
                  seconds: {type: integer}
                  cost: {type: number}
              retries: {type: integer}
              mode: {type: string, enum: [Fast, Slow, Careful]}
              images: {type: array, items: {type: string}}
              env:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    value: {type: string}
                    secret: {type: string}
              steps:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    tty: {type: boolean}
          status:
            type: object
            properties:
              phase: {type: string}
              attempts: {type: integer}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata:
  name: jobs.fixture.example.com
spec:
  steps:
  - from: v1alpha1
    to: v1
    rules:
    - {from: .spec.timeout, to: .spec.limits.seconds, convert: DurationToSeconds}
    - {from: .spec.mode, to: .spec.mode, values: {fast: Fast, slow: Slow}}
    - {from: .spec.image, to: ".spec.images[0]"}
    - {from: .spec.env, to: .spec.env, convert: MapToList, key: name, value: value}
