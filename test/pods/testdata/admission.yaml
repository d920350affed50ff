apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: annotate}
webhooks:
- name: annotate.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: CLIENT_CONFIG
  objectSelector: {matchLabels: {annotate: me}}
  rules: [{apiGroups: [parts.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
