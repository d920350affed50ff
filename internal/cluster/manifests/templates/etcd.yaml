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
    ports:
    - port: 2379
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
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{.Name}}-etcd
  {{template "namespaced" .}}
spec:
  # A second replica would be a second, separate database.
  replicas: 1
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
      {{template "pod security"}}
      containers:
      - name: etcd
        image: {{quote .Image}}
        command: [{{quote .Name}}, etcd]
        args:
        - "--service={{.Namespace}}/{{.Name}}-etcd:2379"
        - "--bind-address=0.0.0.0"
        - "--data-dir=/var/lib/{{.Name}}/data"
        ports:
        - {name: etcd, containerPort: 2379}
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
