apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.parts.example.com
spec:
  group: parts.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      # The tests put their own webhook here.
      clientConfig: {url: "https://webhook.invalid"}
  versions:
  - name: v1alpha1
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
              size: {type: integer}
              colour: {type: string}
              legacy: {type: string}
              tags: {type: array, items: {type: string}}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              phase: {type: string}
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
              replicas: {type: integer, description: How many to make.}
              colour: {type: string}
              tags: {type: array, items: {type: string}}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              phase: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bins.parts.example.com
spec:
  group: parts.example.com
  names: {kind: Bin, plural: bins}
  scope: Cluster
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              slots: {type: integer, default: 4}
