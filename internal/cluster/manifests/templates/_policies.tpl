{{define "part.settingsPolicy" -}}
{{- $name := print .API.Name "-settings" (include "part.suffix" .) -}}
---
# Refuses an upgrade that lacks a flag on which the API or its data depends.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{$name}}
  {{template "part.labels" .}}
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, strata.dev/installation: {{quote .Namespace}}}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE]}
    - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets], operations: [UPDATE]}
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [clusterroles], operations: [UPDATE]}
  variables:
  - name: named
    expression: >-
      object.metadata.?annotations['strata.dev/settings'].orValue('').split(' ') +
      object.metadata.?annotations['strata.dev/unset'].orValue('').split(' ')
  - name: forgotten
    expression: >-
      oldObject.metadata.?annotations['strata.dev/settings'].orValue('').split(' ').filter(s, s != '' && !(s in variables.named))
  validations:
  - expression: "!('etcd-replicas=3' in variables.forgotten)"
    message: the bundled etcd has three members, and cannot go back to one. Leave out --etcd-replicas, or to use another etcd add --unset=etcd-replicas=3
  - expression: size(variables.forgotten) == 0
    messageExpression: >-
      'the installation has the setting ' + variables.forgotten[0] + ', which these manifests lack. Give that flag to ' +
      '"{{.API.Name}} manifests" again, or drop it on purpose with --unset=' + variables.forgotten[0]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{$name}}
  {{template "part.labels" .}}
spec:
  policyName: {{$name}}
  validationActions: [Deny]
{{end}}

{{define "part.dataPolicy" -}}
{{- $name := print .API.Name "-data" (include "part.suffix" .) -}}
---
# Keeps the data when all of these manifests are deleted. The finalizers keep the policy in force for a second attempt.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{$name}}
  {{template "part.labels" .}}
    strata.dev/keep: policy
  finalizers: [strata.dev/keep]
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, strata.dev/installation: {{quote .Namespace}}, strata.dev/keep: data}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces, persistentvolumeclaims], operations: [DELETE]}
  validations:
  # "kubectl delete --force" asks for no grace period.
  - expression: >-
      request.?options.?gracePeriodSeconds.orValue(-1) == 0 || has(oldObject.metadata.deletionTimestamp) ||
      (request.resource.resource != 'namespaces' && has(namespaceObject.metadata.deletionTimestamp))
    message: it is kept, as it holds the API's data, which the next installation serves. To delete that data for good, add --force
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{$name}}
  {{template "part.labels" .}}
    strata.dev/keep: policy
  finalizers: [strata.dev/keep]
spec:
  policyName: {{$name}}
  validationActions: [Deny]
{{end}}
