apiVersion: strata.dev/v1
kind: Conversion
metadata:
  name: widgets.parts.example.com
spec:
  steps:
  - from: v1alpha1
    to: v1
    rules:
    - {from: .spec.size, to: .spec.replicas}
