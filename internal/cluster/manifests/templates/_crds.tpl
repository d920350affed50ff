{{define "part.crds" -}}
{{- $name := print .API.Name "-crds" (include "part.suffix" .) -}}
---
# Refuses a CRD that an APIService of these servers would hide. Each such APIService is a parameter in turn.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{$name}}
  {{template "part.labels" .}}
spec:
  # Parameters are loaded before the match conditions run, so a failure would stop every CRD of the cluster.
  failurePolicy: Ignore
  paramKind: {apiVersion: apiregistration.k8s.io/v1, kind: APIService}
  matchConstraints:
    resourceRules:
    - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: concerns-these-servers
    expression: >-
      object.spec.group in [{{range $i, $guard := .API.CRDGuards}}{{if $i}}, {{end}}{{quote .Group}}{{end}}] &&
      request.?options.?fieldManager.orValue('') != {{quote .API.CRDManager}}
  validations:
  - reason: Forbidden
    expression: >-
      params.spec.group != object.spec.group ||
      !object.spec.versions.exists(v, v.served && v.name == params.spec.version) ||
      (oldObject != null && oldObject.spec.versions.exists(v, v.served && v.name == params.spec.version))
    messageExpression: >-
      '{{.API.Name}} serves all of ' + params.spec.group + '/' + params.spec.version + ' through an APIService, so no request would reach this CRD. ' +
      'Give a new kind to its servers, with "{{.API.Name}} manifests --api", or put it in another group or version. ' +
      'To apply the CRD of an adopted kind, see that the servers run'
  {{- range .API.CRDGuards}}
  - reason: Forbidden
    expression: >-
      params.metadata.name != {{quote .AdoptedMark}} || !(object.metadata.name in {{toJson .CRDs}}) ||
      (oldObject != null && object.spec.versions == oldObject.spec.versions) ||
      object.metadata.?annotations[?{{quote $.API.ReviewedAnnotation}}].orValue('') == (oldObject == null ? '0' : string(oldObject.metadata.generation))
    message: {{$.API.Name}} has adopted {{.Group}}, and could not be asked whether this change to its CRD has any effect. See that the servers run, and apply it again
  {{- end}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{$name}}
  {{template "part.labels" .}}
spec:
  policyName: {{$name}}
  validationActions: [Deny]
  paramRef:
    selector:
      matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}}
    parameterNotFoundAction: Allow
---
# Lets a chart apply an adopted kind's CRD again, and keeps that CRD from serving. kube-apiserver calls
# itself, and passes the call on to the servers. If they do not answer, the policy above decides.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{$name}}
  {{template "part.labels" .}}
webhooks:
{{- range .API.CRDGuards}}
- name: {{.Group}}.crds.strata.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  clientConfig:
    service: {namespace: default, name: kubernetes, path: {{quote .ReviewPath}}}
  rules:
  - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
  - name: concerns-these-kinds
    expression: >-
      request.?name.orValue('') in {{toJson .CRDs}} &&
      request.?options.?fieldManager.orValue('') != {{quote $.API.CRDManager}}
{{- end}}
{{end}}
