apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mirrors.git.example.com
spec:
  group: git.example.com
  scope: Namespaced
  names: {kind: Mirror, plural: mirrors}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        description: Mirror keeps a copy of a Git repository.
        required: [spec]
        properties:
          spec:
            type: object
            required: [host, repository, interval]
            properties:
              host: {type: string, format: hostname}
              repository: {type: string}
              interval: {type: string, format: duration}
              paused: {type: boolean}
          status:
            type: object
            properties:
              commit: {type: string}
              failures: {type: integer, format: int32}
  - name: v1alpha1
    served: true
    storage: false
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        description: Mirror keeps a copy of a Git repository.
        required: [spec]
        properties:
          spec:
            type: object
            required: [url, everyMinutes]
            properties:
              url: {type: string}
              everyMinutes: {type: integer, format: int32, minimum: 0, maximum: 10080}
              shallow: {type: boolean}
          status:
            type: object
            properties:
              commit: {type: string}
