{{- /* Ends the names of objects outside the namespace, so that installations do not share any. */ -}}
{{define "part.suffix"}}{{if ne .Namespace (print .API.Name "-system")}}.{{.Namespace}}{{end}}{{end}}

{{define "part.rules" -}}
rules:{{if not .}} []{{end}}
{{- range .}}
- apiGroups: {{toJson .apiGroups}}
  resources: {{toJson .resources}}
  {{- with .resourceNames}}
  resourceNames: {{toJson .}}
  {{- end}}
  verbs: {{toJson .verbs}}
{{- end}}
{{- end}}

{{define "part.labels" -}}
  labels:
    app.kubernetes.io/name: {{quote .API.Name}}
    strata.dev/installation: {{quote .Namespace}}
{{- end}}

{{define "part.namespaced" -}}
  namespace: {{quote .Namespace}}
  {{template "part.labels" .}}
{{- end}}

{{- /* Is "true" if the bundled etcd has three members, and empty otherwise. */ -}}
{{define "part.threeMembers" -}}
{{if .API.BundlesEtcd}}
{{- $replicas := print .Values.etcd.replicas}}
{{- if eq $replicas "3"}}true{{else if ne $replicas "1"}}{{fail "etcd.replicas must be 3, or 1 for a trial"}}{{end}}
{{- end}}
{{- end}}

{{- /* What the settings policy compares at an upgrade. */ -}}
{{define "part.settings" -}}
  annotations:
    strata.dev/settings: "{{range .API.Settings}}{{.}} {{end}}{{if include "part.threeMembers" .}}etcd-replicas=3{{end}}"
    {{- with .API.Unset}}
    strata.dev/unset: "{{range .}}{{.}} {{end}}"
    {{- end}}
{{- end}}

{{define "part.pod" -}}
      priorityClassName: {{with .Values.priorityClassName}}{{quote .}}{{else}}{{.API.Name}}{{template "part.suffix" .}}{{end}}
      {{- with .Values.imagePullSecrets}}
      imagePullSecrets: {{toJson .}}
      {{- end}}
      {{- with .Values.nodeSelector}}
      nodeSelector: {{toJson .}}
      {{- end}}
      {{- with .Values.tolerations}}
      tolerations: {{toJson .}}
      {{- end}}
      # A Service's own variables could be taken for those of the storage commands.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        {{- if not .Values.openshift}}
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        {{- end}}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
{{- end}}

{{- /*
The storage commands put snapshots in /tmp, which is all that the image lets its
user write. An emptyDir there would make "kubectl drain" refuse the node.
*/ -}}
{{define "part.container" -}}
        image: {{quote .Values.image}}
        {{- with .Values.imagePullPolicy}}
        imagePullPolicy: {{quote .}}
        {{- end}}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
{{- end}}

{{- /* A server that is connected to each member needs no time to fail over. */ -}}
{{define "part.etcdServers" -}}
{{if include "part.threeMembers" .}}
{{- range $i, $member := .API.EtcdMembers}}{{if $i}},{{end}}https://{{$member}}.{{$.Namespace}}.svc:2379{{end}}
{{- else}}https://{{.API.Name}}-etcd.{{.Namespace}}.svc:2379{{end}}
{{- end}}

{{define "part.storeEnv" -}}
        env:
        {{- if .API.BundlesEtcd}}
        - {name: STRATA_ETCD_SERVERS, value: "{{template "part.etcdServers" .}}"}
        {{- end}}
        {{- range .API.Env}}
        - {name: {{.Name}}, value: {{quote .Value}}}
        {{- end}}
{{- end}}

{{define "part.storeMounts"}}
        {{- if .API.EtcdTLSSecret}}
        - {name: etcd-tls, mountPath: /etc/{{.API.Name}}/etcd, readOnly: true}
        {{- end}}
        {{- if .API.EncryptionSecret}}
        - {name: encryption, mountPath: /etc/{{.API.Name}}/encryption, readOnly: true}
        {{- end}}
{{- end}}

{{define "part.storeVolumes"}}
      {{- with .API.EtcdTLSSecret}}
      - name: etcd-tls
        secret:
          secretName: {{quote .}}
          defaultMode: 288 # 0440
          items:
          - {key: ca.crt, path: ca.crt}
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
      {{- end}}
      {{- with .API.EncryptionSecret}}
      - name: encryption
        secret:
          secretName: {{quote .}}
          defaultMode: 288 # 0440
          items:
          - {key: config.yaml, path: config.yaml}
      {{- end}}
{{- end}}
