{{define "part.rbac" -}}
{{- $suffix := include "part.suffix" . -}}
{{- $role := quote (print .API.Name $suffix) -}}
{{- $removalRole := quote (print .API.Name "-apiservices" $suffix) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{quote .API.Name}}
  {{template "part.namespaced" .}}
---
{{if not .API.Webhook -}}
# This role owns the APIServices that the servers register, so deleting it removes them.
{{end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{$role}}
  {{template "part.labels" .}}
  {{template "part.settings" .}}
{{template "part.rules" .API.ClusterRules}}
- apiGroups: ["rbac.authorization.k8s.io"]
  resources: ["clusterroles"]
  resourceNames: [{{$role}}]
  verbs: ["get"]
{{- if not .API.Webhook}}
- apiGroups: ["rbac.authorization.k8s.io"]
  resources: ["clusterroles"]
  resourceNames: [{{$removalRole}}]
  verbs: ["get", "update"]
---
# The servers keep here their right to delete each APIService that they have registered, for when its version has left these manifests.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{$removalRole}}
  {{template "part.labels" .}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{$removalRole}}
  {{template "part.labels" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{$removalRole}}}
subjects:
- {kind: ServiceAccount, name: {{quote .API.Name}}, namespace: {{quote .Namespace}}}
{{- end}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{$role}}
  {{template "part.labels" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{$role}}}
subjects:
- {kind: ServiceAccount, name: {{quote .API.Name}}, namespace: {{quote .Namespace}}}
{{- if not .API.Webhook}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{.API.Name}}-authentication-reader{{$suffix}}
  namespace: kube-system
  {{template "part.labels" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {kind: ServiceAccount, name: {{quote .API.Name}}, namespace: {{quote .Namespace}}}
{{- end}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{quote .API.Name}}
  {{template "part.namespaced" .}}
{{template "part.rules" .API.ServingRules}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{quote .API.Name}}
  {{template "part.namespaced" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{quote .API.Name}}}
subjects:
- {kind: ServiceAccount, name: {{quote .API.Name}}, namespace: {{quote .Namespace}}}
{{- if not .API.Webhook}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{.API.Name}}-view{{$suffix}}
  {{template "part.labels" .}}
    {{- if .Values.userRoles}}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end}}
  {{template "part.settings" .}}
{{template "part.rules" .API.ReadRules}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{.API.Name}}-edit{{$suffix}}
  {{template "part.labels" .}}
    {{- if .Values.userRoles}}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end}}
  {{template "part.settings" .}}
{{template "part.rules" .API.WriteRules}}
{{- end}}
---
{{end}}
