# The rule needs a time zone, which the image has no files for.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shifts.rota.example.com
spec:
  group: rota.example.com
  scope: Namespaced
  names: {plural: shifts, kind: Shift}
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
              start:
                type: string
                format: date-time
                x-kubernetes-validations:
                - rule: self.getHours('Europe/Berlin') == 9
                  message: a shift starts at nine in Berlin
