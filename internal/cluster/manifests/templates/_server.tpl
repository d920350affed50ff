{{define "part.server" -}}
# The servers fill this in with a CA and their serving certificate.
apiVersion: v1
kind: Secret
metadata:
  name: {{.API.ServingSecret}}
  {{template "part.namespaced" .}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{quote .API.Name}}
  {{template "part.namespaced" .}}
spec:
  selector: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: {{.API.Component}}}
  ports:
  - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{quote .API.Name}}
  {{template "part.namespaced" .}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: {{.API.Component}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{quote .API.Name}}
  {{template "part.namespaced" .}}
  {{template "part.settings" .}}
spec:
  replicas: {{.Values.replicas}}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: {{.API.Component}}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: {{.API.Component}}}
    spec:
      serviceAccountName: {{quote .API.Name}}
      terminationGracePeriodSeconds: 75
      {{template "part.pod" .}}
      {{- with .Values.affinity}}
      affinity: {{toJson .}}
      {{- end}}
      {{- with .Values.topologySpreadConstraints}}
      topologySpreadConstraints: {{toJson .}}
      {{- else}}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        # Otherwise a rollout could leave both new pods on one node.
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: {{.API.Component}}}
      {{- end}}
      containers:
      - name: {{quote .API.Name}}
        {{template "part.container" .}}
        command: [{{quote .API.Program}}, {{.API.Command}}]
        args:
        - "--service={{.Namespace}}/{{.API.Name}}"
        {{- if .API.BundlesEtcd}}
        - "--etcd-servers={{template "part.etcdServers" .}}"
        {{- end}}
        {{- range .API.Args}}
        - {{quote .}}
        {{- end}}
        {{- range .API.Definitions}}
        - "--api={{.MountPath}}"
        {{- end}}
        {{template "part.storeEnv" .}}
        ports:
        - {name: https, containerPort: {{.API.Port}}}
        startupProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 150
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /readyz}
          periodSeconds: 2
          timeoutSeconds: 5
        resources: {{toJson .Values.resources}}
        volumeMounts:
        {{- template "part.storeMounts" .}}
        {{- range .API.Definitions}}
        - {name: {{.Volume}}, mountPath: {{.MountPath}}, readOnly: true}
        {{- end}}
      volumes:
      {{- template "part.storeVolumes" .}}
      {{- range .API.Definitions}}
      - {name: {{.Volume}}, configMap: {name: {{.Name}}}}
      {{- end}}
{{end}}
