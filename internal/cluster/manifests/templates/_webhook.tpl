{{define "part.outlastsTheWebhook" -}}
  {{template "part.labels" .}}
    strata.dev/keep: policy
  {{- if .Helm}}
  annotations: {helm.sh/resource-policy: keep}
  {{- end}}
{{- end}}

{{- /* The CEL for a write that drops or replaces a carrier of an object that is not being deleted. */ -}}
{{define "part.changesCarrier" -}}
      oldObject != null && !has(oldObject.metadata.deletionTimestamp) &&
      {{toJson .Carriers}}.exists(key, oldObject.metadata.?annotations[?key].hasValue() &&
      object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
{{- end}}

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
# Refuses a write that would lose fields for lack of the webhook. It outlasts an uninstall, as the objects do.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{$prefix}}{{.Name}}
  {{template "part.outlastsTheWebhook" $}}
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
  - name: could-lose-fields
    expression: >-
      (params.spec.conversion.strategy == 'None' ||
      {{template "part.changesCarrier" .}} &&
      params.spec.conversion.webhook.clientConfig.?service.name.orValue('') == {{quote $.API.Name}}) &&
      !params.spec.versions.exists(v, v.name == {{quote $.API.Webhook.RawVersion}}) &&
      params.metadata.?annotations[?{{quote $.API.Webhook.ReleaseAnnotation}}].orValue('') != 'off'
  validations:
  - reason: Forbidden
    expression: >-
      params.spec.conversion.strategy != 'None' ||
      params.status.storedVersions == [request.resource.version] ||
      params.spec.versions.all(v, v.schema == params.spec.versions[0].schema)
    message: >-
      the CRD has no conversion yet, so this write could lose fields.
      Try again once the Deployment {{$.Namespace}}/{{$.API.Name}} is ready,
      or to do without it annotate the CRD with {{$.API.Webhook.ReleaseAnnotation}}=off
  # The webhook is installed for as long as its account has rights to the CRD.
  - reason: Forbidden
    expression: >-
      !({{template "part.changesCarrier" .}}) ||
      authorizer.serviceAccount({{quote $.Namespace}}, {{quote $.API.Name}}).group('apiextensions.k8s.io').resource('customresourcedefinitions').name({{quote .Name}}).check('patch').allowed()
    message: >-
      this write would lose the fields that the annotations {{.Group}}/carried-* hold, as {{$.API.Name}} is no longer installed for this CRD.
      Keep those annotations, install it again, or to give the fields up annotate the CRD with {{$.API.Webhook.ReleaseAnnotation}}=off
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{$prefix}}{{.Name}}
  {{template "part.outlastsTheWebhook" $}}
spec:
  policyName: {{$prefix}}{{.Name}}
  validationActions: [Deny]
  paramRef: {name: {{quote .Name}}, parameterNotFoundAction: Allow}
---
# Protects the carriers from the moment when the webhook is installed again until its pods have filled in its configurations.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{.StartupPolicy}}
  {{template "part.outlastsTheWebhook" $}}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration}
  matchConstraints:
    resourceRules:
    - {apiGroups: [{{quote .Group}}], apiVersions: ["*"], resources: [{{quote .Plural}}], operations: [UPDATE]}
  matchConditions:
  - name: has-no-admission
    expression: size(params.?webhooks.orValue([])) == 0 && request.resource.version != {{quote $.API.Webhook.RawVersion}}
  validations:
  - reason: Forbidden
    expression: >-
      !({{template "part.changesCarrier" .}})
    message: >-
      this write would lose the fields that the annotations {{.Group}}/carried-* hold.
      Try again once the Deployment {{$.Namespace}}/{{$.API.Name}} is ready
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{.StartupPolicy}}
  {{template "part.outlastsTheWebhook" $}}
spec:
  policyName: {{.StartupPolicy}}
  validationActions: [Deny]
  paramRef: {name: {{$prefix}}{{.Name}}, parameterNotFoundAction: Allow}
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
      r.operations.all(operation, operation in ['CREATE', 'UPDATE']) &&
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
