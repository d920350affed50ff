{{define "part.definitions" -}}
{{range .API.Definitions -}}
# Each value is a CRD and its Conversion, compressed with gzip.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{.Name}}
  {{template "part.namespaced" $}}
    app.kubernetes.io/component: definitions
immutable: true
binaryData:
{{- range .Files}}
  {{quote .Name}}: {{.Base64}}
{{- end}}
---
{{end -}}
{{end}}
