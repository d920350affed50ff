apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.cases.example.com}
spec:
  group: cases.example.com
  scope: Namespaced
  names: {kind: Route, plural: routes}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [host]
            properties:
              host: {type: string, format: hostname}
              rules:
                type: array
                default: [{path: /}]
                items:
                  type: object
                  properties:
                    path: {type: string, pattern: ^/}
                    weight: {type: integer, minimum: 0, default: 1}
          status:
            type: object
            default: {accepted: false}
            properties:
              accepted: {type: boolean}
