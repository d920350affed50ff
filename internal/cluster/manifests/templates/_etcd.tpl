{{define "part.etcd" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{.API.Name}}-etcd
  {{template "part.namespaced" .}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{.API.Name}}-etcd
  {{template "part.namespaced" .}}
{{template "part.rules" .API.EtcdRules}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{.API.Name}}-etcd
  {{template "part.namespaced" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{.API.Name}}-etcd}
subjects:
- {kind: ServiceAccount, name: {{.API.Name}}-etcd, namespace: {{quote .Namespace}}}
---
# etcd fills this in, and admits only clients that have the certificate in it.
apiVersion: v1
kind: Secret
metadata:
  name: {{.API.Name}}-etcd
  {{template "part.namespaced" .}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{.API.Name}}-etcd
  {{template "part.namespaced" .}}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: etcd}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: apiserver}
    - podSelector:
        matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: snapshots}
    ports:
    - port: 2379
  - from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: etcd}
    ports:
    - port: 2379
    - port: 2380
    - port: 2381
---
apiVersion: v1
kind: Service
metadata:
  name: {{.API.Name}}-etcd
  {{template "part.namespaced" .}}
spec:
  selector: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: etcd}
  ports:
  - {name: etcd, port: 2379, targetPort: etcd}
---
{{- if include "part.threeMembers" .}}
{{- /* A headless Service would do for all members, but the Service above cannot be changed to one. */}}
{{- range .API.EtcdMembers}}
apiVersion: v1
kind: Service
metadata:
  name: {{.}}
  {{template "part.namespaced" $}}
spec:
  selector: {statefulset.kubernetes.io/pod-name: {{.}}}
  # Members must reach each other in order to become ready.
  publishNotReadyAddresses: true
  ports:
  - {name: etcd, port: 2379}
  - {name: peer, port: 2380}
  - {name: state, port: 2381}
---
{{- end}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{.API.Name}}-etcd
  {{template "part.namespaced" .}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: etcd}
---
{{- end}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{.API.Name}}-etcd
  {{template "part.namespaced" .}}
  {{template "part.settings" .}}
spec:
  # Change this only through the manifests. Scaling does not make a pod a member.
  replicas: {{.Values.etcd.replicas}}
  # The servers connect to a new pod before the next one goes.
  minReadySeconds: 5
  serviceName: {{.API.Name}}-etcd
  # Lets a corrected spec replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: etcd}
    spec:
      serviceAccountName: {{.API.Name}}-etcd
      # A member that is told to stop goes on serving for as long as the quorum needs it, up to a week.
      terminationGracePeriodSeconds: 604800
      {{template "part.pod" .}}
      {{- with .Values.etcd.affinity}}
      affinity: {{toJson .}}
      {{- else}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: etcd}
      {{- end}}
      {{- with .Values.etcd.topologySpreadConstraints}}
      topologySpreadConstraints: {{toJson .}}
      {{- else}}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: {{quote .API.Name}}, app.kubernetes.io/component: etcd}
      {{- end}}
      containers:
      - name: etcd
        {{template "part.container" .}}
          readOnlyRootFilesystem: true
        command: [{{quote .API.Name}}, etcd]
        args:
        - "--service={{.Namespace}}/{{.API.Name}}-etcd:2379"
        - "--bind-address=0.0.0.0"
        - "--data-dir=/var/lib/{{.API.Name}}/data"
        - "--members={{range $i, $member := .API.EtcdMembers}}{{if $i}},{{end}}{{$member}}.{{$.Namespace}}.svc{{end}}"
        - "--member=$(POD_NAME).{{.Namespace}}.svc"
        - "--peer-port=2380"
        - "--state-port=2381"
        {{- if not (include "part.threeMembers" .)}}
        - "--alone"
        {{- end}}
        {{- with .Values.etcd.quota}}
        - {{quote (print "--data-quota=" .)}}
        {{- end}}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        # Its only temporary files are its certificate and key, which stay in memory there.
        - {name: TMPDIR, value: /dev/shm}
        ports:
        - {name: etcd, containerPort: 2379}
        - {name: peer, containerPort: 2380}
        - {name: state, containerPort: 2381}
        readinessProbe:
          tcpSocket: {port: etcd}
          periodSeconds: 1
        resources: {{toJson .Values.etcd.resources}}
        volumeMounts:
        - {name: data, mountPath: /var/lib/{{.API.Name}}}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      {{- with .Values.storageClass}}
      storageClassName: {{quote .}}
      {{- end}}
      resources:
        requests: {storage: {{quote .Values.etcd.size}}}
---
{{end}}
