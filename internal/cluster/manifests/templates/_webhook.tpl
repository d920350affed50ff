{{define "part.webhook" -}}
{{- $name := print .API.Name (include "part.suffix" .) -}}
{{- $prefix := .API.Webhook.ConfigurationPrefix -}}
{{- range .API.Webhook.CRDs -}}
---
# The webhook fills in these two once it runs. Until then they stop no request, and cannot hold up an installation.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{$prefix}}{{.Name}}
  {{template "part.labels" $}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{$prefix}}{{.Name}}
  {{template "part.labels" $}}
---
# Refuses a write from which the strategy None would prune fields, until the webhook has set the CRD's conversion.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{$prefix}}{{.Name}}
  {{template "part.labels" $}}
spec:
  # Parameters are loaded before the match conditions run, so a failure would also stop writes that are safe.
  failurePolicy: Ignore
  paramKind: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
  matchConstraints:
    resourceRules:
    - apiGroups: [{{quote .Group}}]
      apiVersions: ["*"]
      resources: [{{quote .Plural}}, {{.Plural}}/status, {{.Plural}}/scale]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: has-no-conversion
    expression: params.spec.conversion.strategy == 'None'
  validations:
  - reason: Forbidden
    expression: >-
      params.status.storedVersions == [request.resource.version] ||
      params.spec.versions.all(v, v.schema == params.spec.versions[0].schema) ||
      params.spec.versions.exists(v, v.name == {{quote $.API.Webhook.RawVersion}}) ||
      params.metadata.?annotations[?{{quote $.API.Webhook.ReleaseAnnotation}}].orValue('') == 'off'
    message: >-
      the CRD has no conversion yet, so this write could lose fields.
      Try again once the Deployment {{$.Namespace}}/{{$.API.Name}} is ready
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{$prefix}}{{.Name}}
  {{template "part.labels" $}}
spec:
  policyName: {{$prefix}}{{.Name}}
  validationActions: [Deny]
  paramRef: {name: {{quote .Name}}, parameterNotFoundAction: Allow}
{{end -}}
---
# RBAC says which configurations the webhook may write. This says what they may match: one CRD and its objects.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{$name}}
  {{template "part.labels" .}}
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [admissionregistration.k8s.io]
      apiVersions: [v1]
      resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: written-by-the-webhook
    expression: request.userInfo.username == 'system:serviceaccount:{{.Namespace}}:{{.API.Name}}'
  variables:
  - name: crd
    expression: object.metadata.name.substring(size({{quote $prefix}}))
  validations:
  - reason: Forbidden
    expression: >-
      object.?webhooks.orValue([]).all(w, w.?rules.orValue([]).all(r,
      r.apiGroups == ['apiextensions.k8s.io'] && r.resources == ['customresourcedefinitions'] ?
      w.?matchConditions.orValue([]).exists(c, c.expression == "object.metadata.name == '" + variables.crd + "'") :
      r.apiGroups.all(group, r.resources.all(resource, resource.split('/')[0] + '.' + group == variables.crd))))
    message: {{.API.Name}} may register webhooks only for its own CRDs and their objects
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
