apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gears.parts.example.com
spec:
  group: parts.example.com
  names: {kind: Gear, plural: gears}
  scope: Namespaced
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
          status:
            type: object
            properties:
              phase: {type: string}
              wear: {type: string}
  - name: v1beta1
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
              teeth: {type: integer}
              colour: {type: string}
              compat: {type: string}
              waitMinutes: {type: integer}
          status:
            type: object
            properties:
              phase: {type: string}
              wear: {type: string}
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
              teethCount: {type: integer}
              colour: {type: string}
              waitSeconds: {type: integer}
          status:
            type: object
            properties:
              phase: {type: string}
