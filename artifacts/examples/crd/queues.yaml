# An ordinary CRD with two versions. Serve it with: strata serve --api artifacts/examples/crd/
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.messaging.example.com
spec:
  group: messaging.example.com
  scope: Namespaced
  names: {plural: queues, kind: Queue}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.consumers, statusReplicasPath: .status.consumers, labelSelectorPath: .status.selector}
    additionalPrinterColumns:
    - {name: Consumers, type: integer, jsonPath: .spec.consumers}
    - {name: Delivery, type: string, jsonPath: .spec.delivery}
    - {name: Retention, type: integer, jsonPath: .spec.retention.seconds}
    schema:
      openAPIV3Schema:
        description: A Queue holds messages until its consumers take them.
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            properties:
              consumers: {description: How many consumers run., type: integer, minimum: 0, default: 1}
              delivery: {description: How often a message may arrive., type: string, enum: [AtLeastOnce, AtMostOnce], default: AtLeastOnce}
              retention:
                description: When messages that nobody took are dropped.
                type: object
                properties:
                  seconds: {type: integer, minimum: 1}
                  messages: {type: integer, minimum: 1}
              deadLetter:
                description: Where a message goes that keeps failing.
                type: object
                required: [queue]
                properties:
                  queue: {type: string, maxLength: 253}
                  afterAttempts: {type: integer, minimum: 1, default: 5}
            x-kubernetes-validations:
            - rule: "!has(self.deadLetter) || self.delivery == 'AtLeastOnce'"
              message: a message that is delivered at most once never reaches deadLetter
          status: &status
            type: object
            properties:
              consumers: {description: How many consumers are running., type: integer}
              selector: {description: The label selector of their pods., type: string}
  - name: v1alpha1
    served: true
    storage: false
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.workers, statusReplicasPath: .status.consumers, labelSelectorPath: .status.selector}
    schema:
      openAPIV3Schema:
        description: A Queue holds messages until its workers take them.
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            properties:
              workers: {description: How many workers run., type: integer, minimum: 0, default: 1}
              mode: {description: Whether a message that fails is sent again., type: string, enum: [retry, once], default: retry}
              ttl: {description: "How long a message is kept, such as 90m.", type: string, maxLength: 20, pattern: "^([0-9]+(h|m|s))+$"}
          status: *status
