# A part of WorkerPool as a CRD, for the benchmarks.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workerpools.workloads.strata.dev}
spec:
  group: workloads.strata.dev
  scope: Namespaced
  names: {plural: workerpools, kind: WorkerPool}
  versions:
  - name: v1beta1
    served: true
    storage: false
    subresources: &subresources
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: &status {type: object, properties: {replicas: {type: integer, format: int32}}}
          spec:
            type: object
            required: [container]
            properties:
              replicas: &replicas {type: integer, format: int32, minimum: 0, default: 1}
              strategy: &strategy {type: string, enum: [Recreate, RollingUpdate], default: RollingUpdate}
              podLabels: &labels {type: object, additionalProperties: {type: string}}
              container: &container
                type: object
                required: [name, image]
                properties:
                  name: {type: string, maxLength: 63}
                  image: {type: string, minLength: 1}
                  command: {type: array, items: {type: string}, x-kubernetes-list-type: atomic}
                  env:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items: {type: object, required: [name], properties: {name: {type: string}, value: {type: string}}}
                  resources:
                    type: object
                    properties:
                      requests: &quantities {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
                      limits: *quantities
              autoscaling: &autoscaling
                type: object
                required: [maxReplicas]
                properties:
                  minReplicas: {type: integer, format: int32, minimum: 0}
                  maxReplicas: {type: integer, format: int32, minimum: 1}
                  metrics:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [resource]
                    items: {type: object, required: [resource], properties: {resource: {type: string}, averageUtilization: {type: integer, format: int32}}}
  - name: v1
    served: true
    storage: true
    subresources: *subresources
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: *status
          spec:
            type: object
            required: [template]
            properties:
              replicas: *replicas
              strategy: *strategy
              autoscaling: *autoscaling
              template:
                type: object
                properties:
                  labels: *labels
                  containers: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: *container}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: workerpools.workloads.strata.dev}
spec:
  steps:
  - from: v1beta1
    to: v1
    rules:
    - {from: .spec.container, to: ".spec.template.containers[0]"}
    - {from: .spec.podLabels, to: .spec.template.labels}
