{{define "part.snapshots" -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{.API.Name}}-snapshots
  {{template "part.namespaced" .}}
    strata.dev/keep: data
  {{- if .Helm}}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false
  {{- end}}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storageClass}}
  storageClassName: {{quote .}}
  {{- end}}
  resources:
    requests: {storage: {{quote .Values.snapshots.size}}}
---
# Not a CronJob: a pod that stays is also where to run "storage recover" on these files.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{.API.Name}}-snapshots
  {{template "part.namespaced" .}}
  {{template "part.settings" .}}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: snapshots}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: snapshots}
    spec:
      automountServiceAccountToken: false
      {{template "part.pod" .}}
      {{- with .Values.snapshots.affinity}}
      affinity: {{toJson .}}
      {{- end}}
      containers:
      - name: snapshots
        {{template "part.container" .}}
        command: [{{quote .API.Name}}, storage, snapshot]
        args: ["/snapshots", "--every={{.API.SnapshotEvery}}", "--keep={{.API.SnapshotKeep}}"]
        {{template "part.storeEnv" .}}
        resources: {{toJson .Values.snapshots.resources}}
        volumeMounts:
        - {name: snapshots, mountPath: /snapshots}
        {{- template "part.storeMounts" .}}
      volumes:
      - {name: snapshots, persistentVolumeClaim: {claimName: {{.API.Name}}-snapshots}}
      {{- template "part.storeVolumes" .}}
---
{{end}}
