# What the objects were written under.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.ratchet.example.com}
spec:
  group: ratchet.example.com
  scope: Cluster
  names: {kind: Dial, plural: dials}
  versions:
  - name: v1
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
              level: &level {type: integer}
              label: {type: string, maxLength: 10}
              mode: {type: string, enum: [Old, New]}
              plain: {type: array, items: *level}
              steps:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    size: *level
          status:
            type: object
            properties:
              level: *level
              note: {type: string}
