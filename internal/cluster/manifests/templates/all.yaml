{{- /* kubectl deletes in this order too: the ClusterRole, and with it the APIServices, goes before the servers do. */ -}}
{{- if .OwnsNamespace -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{quote .Namespace}}
  labels:
    app.kubernetes.io/name: {{quote .Name}}
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
{{end -}}
{{template "rbac.yaml" .}}
{{- if .BundlesEtcd}}{{template "etcd.yaml" .}}{{end}}
{{- if .SnapshotEvery}}{{template "snapshots.yaml" .}}{{end}}
{{- template "definitions.yaml" .}}
{{- template "server.yaml" . -}}
