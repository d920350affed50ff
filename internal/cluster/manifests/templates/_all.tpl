{{- /*
These templates serve both Helm and "strata manifests", which has only the
functions in render.go. Each gets a dictionary of four entries:

  .Values     values.yaml
  .Namespace  where to install
  .API        api.json: what follows from the kinds and the flags
  .Helm       whether Helm is rendering

kubectl deletes in the order below too. So the ClusterRole, and with it the
APIServices, goes before the servers do, and the policy that keeps the data goes last.
*/ -}}
{{define "part.all" -}}
{{- if and (not .Helm) .API.OwnsNamespace -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{quote .Namespace}}
  {{template "part.labels" .}}
    {{- if .API.HoldsData}}
    strata.dev/keep: data
    {{- else if .API.Webhook}}
    # The namespace may be shared with objects of the CRDs, which an uninstall must not delete.
    strata.dev/keep: namespace
    {{- end}}
    {{- /* A namespace that the user names for the webhook may have the pods of an operator. */}}
    {{- if not (and .API.Webhook (include "part.suffix" .))}}
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
    {{- end}}
  {{template "part.settings" .}}
---
{{end -}}
{{- if not .Values.priorityClassName -}}
{{if .API.Webhook -}}
# The CRDs take no writes without these pods, so they go before ordinary ones.
{{else -}}
# A dead APIService holds up the deletion of every namespace, so these pods go before ordinary ones.
{{end -}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{.API.Name}}{{template "part.suffix" .}}
  {{template "part.labels" .}}
value: 1000000
---
{{end -}}
{{template "part.rbac" .}}
{{- if .API.BundlesEtcd}}{{template "part.etcd" .}}{{end}}
{{- if .API.SnapshotEvery}}{{template "part.snapshots" .}}{{end}}
{{- template "part.definitions" .}}
{{- template "part.server" .}}
{{- if .API.Webhook}}{{template "part.webhook" .}}{{else}}{{template "part.crds" .}}{{template "part.settingsPolicy" .}}{{end}}
{{- if and (not .Helm) .API.HoldsData}}{{template "part.dataPolicy" .}}{{end}}
{{- end}}
