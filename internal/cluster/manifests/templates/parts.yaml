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

{{define "store mounts"}}
        - {name: tmp, mountPath: /tmp}
        {{- if .EtcdTLSSecret}}
        - {name: etcd-tls, mountPath: /etc/{{.Name}}/etcd, readOnly: true}
        {{- end}}
        {{- if .EncryptionSecret}}
        - {name: encryption, mountPath: /etc/{{.Name}}/encryption, readOnly: true}
        {{- end}}
{{- end}}

{{define "store volumes"}}
      - {name: tmp, emptyDir: {}}
      {{- with .EtcdTLSSecret}}
      - name: etcd-tls
        secret:
          secretName: {{quote .}}
          defaultMode: 288 # 0440
          items:
          - {key: ca.crt, path: ca.crt}
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
      {{- end}}
      {{- with .EncryptionSecret}}
      - name: encryption
        secret:
          secretName: {{quote .}}
          defaultMode: 288 # 0440
          items:
          - {key: config.yaml, path: config.yaml}
      {{- end}}
{{- end}}
