apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
{{template "rules" .EtcdRules}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{.Name}}-etcd}
subjects:
- {kind: ServiceAccount, name: {{.Name}}-etcd, namespace: {{quote .Namespace}}}
---
# etcd fills this in, and admits only clients that have the certificate in it.
apiVersion: v1
kind: Secret
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: etcd}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: apiserver}
    {{- if .SnapshotEvery}}
    - podSelector:
        matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: snapshots}
    {{- end}}
    ports:
    - port: 2379
  {{- if .EtcdMembers}}
  - from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: etcd}
    ports:
    - port: 2379
    - port: 2380
    - port: 2381
  {{- end}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
spec:
  selector: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: etcd}
  ports:
  - {name: etcd, port: 2379, targetPort: etcd}
---
{{- range .EtcdMembers}}
apiVersion: v1
kind: Service
metadata:
  name: {{.Name}}
  {{template "namespaced" $}}
spec:
  selector: {statefulset.kubernetes.io/pod-name: {{.Name}}}
  # Members must reach each other in order to become ready.
  publishNotReadyAddresses: true
  ports:
  - {name: etcd, port: 2379}
  - {name: peer, port: 2380}
  - {name: state, port: 2381}
---
{{- end}}
{{- if .EtcdMembers}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: etcd}
---
{{- end}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
spec:
  # Change this only with --etcd-replicas. Scaling does not make a pod a member.
  replicas: {{.EtcdReplicas}}
  serviceName: {{.Name}}-etcd
  # Lets a corrected spec replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: etcd}
    spec:
      serviceAccountName: {{.Name}}-etcd
      enableServiceLinks: false
      {{template "pod security" .}}
      {{- if .EtcdMembers}}
      # A volume ties its pod to a place for good, so a second member may never share a node.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: etcd}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: {{quote .Name}}, app.kubernetes.io/component: etcd}
      {{- end}}
      containers:
      - name: etcd
        image: {{quote .Image}}
        command: [{{quote .Name}}, etcd]
        args:
        - "--service={{.Namespace}}/{{.Name}}-etcd:2379"
        - "--bind-address=0.0.0.0"
        - "--data-dir=/var/lib/{{.Name}}/data"
        {{- if .EtcdMembers}}
        - "--members={{.EtcdHosts}}"
        - "--member=$(POD_NAME).{{.Namespace}}.svc"
        - "--peer-port=2380"
        - "--state-port=2381"
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        {{- end}}
        ports:
        - {name: etcd, containerPort: 2379}
        {{- if .EtcdMembers}}
        - {name: peer, containerPort: 2380}
        - {name: state, containerPort: 2381}
        {{- end}}
        readinessProbe:
          tcpSocket: {port: etcd}
          periodSeconds: 2
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        {{template "container security"}}
        volumeMounts:
        - {name: data, mountPath: /var/lib/{{.Name}}}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 8Gi}
---
