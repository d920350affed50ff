apiVersion: strata.dev/v1
kind: Conversion
metadata:
  name: gears.parts.example.com
spec:
  steps:
  - from: v1alpha1
    to: v1beta1
    rules:
    - {from: .spec.size, to: .spec.teeth}
    - {from: .spec.legacy, to: .spec.compat}
  - from: v1beta1
    to: v1
    rules:
    - {from: .spec.teeth, to: .spec.teethCount}
    - {from: .spec.waitMinutes, to: .spec.waitSeconds, forward: self * 60, backward: self / 60}
