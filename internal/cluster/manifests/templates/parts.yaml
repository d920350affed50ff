{{define "rules" -}}
rules:{{if not .}} []{{end}}
{{- range .}}
- apiGroups: {{list .APIGroups}}
  resources: {{list .Resources}}
  {{- with .ResourceNames}}
  resourceNames: {{list .}}
  {{- end}}
  verbs: {{list .Verbs}}
{{- end}}
{{- end}}

{{define "labels" -}}
  labels:
    app.kubernetes.io/name: {{quote .Name}}
{{- end}}

{{define "namespaced" -}}
  namespace: {{quote .Namespace}}
  {{template "labels" .}}
{{- end}}

{{define "pod security" -}}
      securityContext:
        runAsNonRoot: true
        {{- if not .OpenShift}}
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        {{- end}}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
{{- end}}

{{define "container security" -}}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
{{- end}}
