# The servers fill this in with a CA and their serving certificate.
apiVersion: v1
kind: Secret
metadata:
  name: {{.ServingSecret}}
  {{template "namespaced" .}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{quote .Name}}
  {{template "namespaced" .}}
spec:
  selector: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: apiserver}
  ports:
  - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{quote .Name}}
  {{template "namespaced" .}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: apiserver}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{quote .Name}}
  {{template "namespaced" .}}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: apiserver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: apiserver}
    spec:
      serviceAccountName: {{quote .Name}}
      # A Service's own variables could be taken for those of the storage commands.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      {{template "pod security" .}}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: apiserver}
      containers:
      - name: {{quote .Name}}
        image: {{quote .Image}}
        command: [{{quote .Name}}, serve]
        args:
        {{- range .Args}}
        - {{literal .}}
        {{- end}}
        {{- range .Definitions}}
        - "--api={{.MountPath}}"
        {{- end}}
        env:
        {{- range .Env}}
        - {name: {{.Name}}, value: {{literal .Value}}}
        {{- end}}
        ports:
        - {name: https, containerPort: 8443}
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
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        terminationMessagePolicy: FallbackToLogsOnError
        {{template "container security"}}
        volumeMounts:
        {{- template "store mounts" .}}
        {{- range .Definitions}}
        - {name: {{.Volume}}, mountPath: {{.MountPath}}, readOnly: true}
        {{- end}}
      volumes:
      {{- template "store volumes" .}}
      {{- range .Definitions}}
      - {name: {{.Volume}}, configMap: {name: {{.Name}}}}
      {{- end}}
