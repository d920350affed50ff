# Every feature of a CRD's schema, at one version.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.parity.example.com}
spec:
  group: parity.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [wd], categories: [toys]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
    selectableFields: [{jsonPath: .spec.mode}, {jsonPath: .spec.replicas}, {jsonPath: .spec.enabled}]
    additionalPrinterColumns:
    - {name: Mode, type: string, jsonPath: .spec.mode, description: How it runs.}
    - {name: Replicas, type: integer, format: int32, jsonPath: .spec.replicas}
    - {name: Ratio, type: number, jsonPath: .spec.ratio, priority: 1}
    - {name: Enabled, type: boolean, jsonPath: .spec.enabled}
    - {name: Since, type: date, jsonPath: .spec.since}
    - {name: Tags, type: string, jsonPath: .spec.tags}
    - {name: Size, type: integer, jsonPath: .spec.size}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    schema:
      openAPIV3Schema:
        description: Widget has one field for each feature.
        type: object
        x-kubernetes-validations:
        - {rule: "self.metadata.name != 'forbidden'", message: that name is taken}
        properties:
          metadata:
            type: object
            properties:
              name: {type: string, maxLength: 30}
          spec:
            description: spec is what is wanted.
            type: object
            x-kubernetes-validations:
            - rule: "!has(self.low) || !has(self.high) || self.low <= self.high"
              messageExpression: "self.high > 2 ? 'low is above high' : 'low is above a low high'"
              fieldPath: .low
              reason: FieldValueForbidden
            properties:
              replicas: {type: integer, minimum: 0, maximum: 10, default: 1}
              low: {type: integer}
              high: {type: integer}
              ratio: {type: number, minimum: 0, exclusiveMinimum: true, multipleOf: 0.25}
              enabled: {type: boolean}
              mode: {type: string, enum: [Fast, Slow], description: mode is how it runs.}
              code: {type: string, pattern: '^[a-zé]+$', minLength: 2, maxLength: 4}
              since: {type: string, format: date-time}
              timeout: {type: string, format: duration}
              address: {type: string, format: ipv4}
              data: {type: string, format: byte}
              id:
                type: string
                maxLength: 10
                x-kubernetes-validations: [{rule: self == oldSelf, message: id is fixed}]
              counter:
                type: integer
                x-kubernetes-validations: [{rule: "self >= oldSelf.orValue(1)", optionalOldSelf: true}]
              note: {type: string, nullable: true}
              tier: {type: string, nullable: true, default: basic}
              size:
                x-kubernetes-int-or-string: true
                anyOf: [{type: integer}, {type: string}]
                pattern: '^\d+%$'
              retry:
                type: object
                default: {}
                properties:
                  times: {type: integer, default: 3}
                  backoff:
                    type: object
                    properties:
                      factor: {type: number, default: 1.5}
              source:
                type: object
                oneOf: [{required: [git]}, {required: [image]}]
                not: {required: [retired]}
                properties:
                  git: {type: string}
                  image: {type: string}
                  retired: {type: string}
              args: {type: array, maxItems: 3, items: {type: string}}
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              ports:
                description: ports are merged by number and protocol.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port, protocol]
                items:
                  type: object
                  required: [port]
                  properties:
                    port: {type: integer}
                    protocol: {type: string, default: TCP}
                    name: {type: string}
                    hosts: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              limits:
                type: object
                maxProperties: 3
                additionalProperties:
                  type: object
                  properties:
                    most: {type: integer}
                    unit: {type: string, default: each}
              selector: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
              free:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  known:
                    type: object
                    properties:
                      a: {type: integer}
              anything: {x-kubernetes-preserve-unknown-fields: true}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              costly:
                type: array
                maxItems: 500
                items: {type: integer}
                x-kubernetes-validations:
                - rule: "self.all(a, self.all(b, a + b >= 0))"
          status:
            type: object
            properties:
              replicas: {type: integer, minimum: 0}
              selector: {type: string}
              phase: {type: string, enum: [Pending, Done], default: Pending}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
