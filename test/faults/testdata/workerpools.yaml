# What the suite uses of WorkerPool, as a CRD. The second release of these files
# has the lines that begin with "#2", and lacks those that end with "#1".
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: workerpools.workloads.strata.dev}
spec:
  group: workloads.strata.dev
  names: {kind: WorkerPool, plural: workerpools}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: &scale
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
#2            note: {type: string}
              replicas: {type: integer}
              autoscaling: &autoscaling
                type: object
                properties:
                  maxReplicas: {type: integer}
              template:
                type: object
                properties:
                  containers:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items: &container
                      type: object
                      required: [name]
                      properties:
                        name: {type: string, default: worker}
                        image: {type: string}
  - name: v1beta1
    served: true
    storage: false
    subresources: *scale
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
#2            remark: {type: string}
              replicas: {type: integer}
              autoscaling: *autoscaling
              container: *container
  - name: v1alpha1
    served: true
    storage: false
    subresources:
      scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              maxSize: {type: integer}
              image: {type: string}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: workerpools.workloads.strata.dev}
spec:
  steps:
  - from: v1alpha1
    to: v1beta1
    rules:
    - {from: .spec.size, to: .spec.replicas} #1
#2  - {from: .spec.size, to: .spec.replicas, forward: self, backward: self}
    - {from: .spec.maxSize, to: .spec.autoscaling.maxReplicas}
    - {from: .spec.image, to: .spec.container.image}
  - from: v1beta1
    to: v1
    rules:
    - {from: .spec.container, to: ".spec.template.containers[0]"}
#2  - {from: .spec.remark, to: .spec.note}
