apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{quote .Name}}
  {{template "namespaced" .}}
---
# This role owns the APIServices that the servers register, so deleting it removes them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{quote .Name}}
  {{template "labels" .}}
{{template "rules" .ClusterRules}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{quote .Name}}
  {{template "labels" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{quote .Name}}}
subjects:
- {kind: ServiceAccount, name: {{quote .Name}}, namespace: {{quote .Namespace}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{.Name}}-authentication-reader
  namespace: kube-system
  {{template "labels" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {kind: ServiceAccount, name: {{quote .Name}}, namespace: {{quote .Namespace}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{quote .Name}}
  {{template "namespaced" .}}
{{template "rules" .ServingRules}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{quote .Name}}
  {{template "namespaced" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{quote .Name}}}
subjects:
- {kind: ServiceAccount, name: {{quote .Name}}, namespace: {{quote .Namespace}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{.Name}}-view
  {{template "labels" .}}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
{{template "rules" .ReadRules}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{.Name}}-edit
  {{template "labels" .}}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
{{template "rules" .WriteRules}}
---
