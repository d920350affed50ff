apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{.Name}}-snapshots
  {{template "namespaced" .}}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{quote .SnapshotSize}}}
---
# Not a CronJob: a pod that stays is also where to run "storage recover" on these files.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{.Name}}-snapshots
  {{template "namespaced" .}}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: snapshots}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: snapshots}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{template "pod security" .}}
      containers:
      - name: snapshots
        image: {{quote .Image}}
        command: [{{quote .Name}}, storage, snapshot]
        args: ["/snapshots", "--every={{.SnapshotEvery}}", "--keep={{.SnapshotKeep}}"]
        env:
        {{- range .Env}}
        - {name: {{.Name}}, value: {{literal .Value}}}
        {{- end}}
        resources:
          requests: {cpu: 10m, memory: 64Mi}
        terminationMessagePolicy: FallbackToLogsOnError
        {{template "container security"}}
        volumeMounts:
        - {name: snapshots, mountPath: /snapshots}
        {{- template "store mounts" .}}
      volumes:
      - {name: snapshots, persistentVolumeClaim: {claimName: {{.Name}}-snapshots}}
      {{- template "store volumes" .}}
---
