# One schema at several versions, which differ in all else.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.parity.example.com}
spec:
  group: parity.example.com
  scope: Namespaced
  names: {kind: Gizmo, plural: gizmos, categories: [toys]}
  versions:
  - name: v1beta1
    served: true
    storage: true
    deprecated: true
    additionalPrinterColumns: [{name: Replicas, type: integer, jsonPath: .spec.replicas}]
    subresources: {status: {}}
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              replicas: {type: integer, minimum: 0}
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port]
                items:
                  type: object
                  required: [port]
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    port: {type: integer}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - name: v1
    served: true
    storage: false
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema: *schema
  - name: v1alpha1
    served: false
    storage: false
    schema: *schema
