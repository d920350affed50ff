apiVersion: v1
kind: Namespace
metadata:
  name: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
---
# This role owns the APIServices that the servers register, so deleting it removes them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "strata"
  labels:
    app.kubernetes.io/name: "strata"
rules:
- apiGroups: ["authentication.k8s.io"]
  resources: ["tokenreviews"]
  verbs: ["create"]
- apiGroups: ["authorization.k8s.io"]
  resources: ["subjectaccessreviews"]
  verbs: ["create"]
- apiGroups: [""]
  resources: ["namespaces"]
  verbs: ["get", "list", "watch"]
- apiGroups: [""]
  resources: ["resourcequotas"]
  verbs: ["list", "watch"]
- apiGroups: [""]
  resources: ["resourcequotas/status"]
  verbs: ["update"]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: ["mutatingwebhookconfigurations"]
  verbs: ["list", "watch"]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: ["validatingwebhookconfigurations"]
  verbs: ["list", "watch"]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: ["mutatingadmissionpolicies", "mutatingadmissionpolicybindings"]
  verbs: ["list", "watch"]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: ["validatingadmissionpolicies", "validatingadmissionpolicybindings"]
  verbs: ["list", "watch"]
- apiGroups: ["flowcontrol.apiserver.k8s.io"]
  resources: ["flowschemas", "prioritylevelconfigurations"]
  verbs: ["list", "watch"]
- apiGroups: ["flowcontrol.apiserver.k8s.io"]
  resources: ["flowschemas/status"]
  verbs: ["patch"]
- apiGroups: ["apiregistration.k8s.io"]
  resources: ["apiservices"]
  verbs: ["list"]
- apiGroups: ["apiregistration.k8s.io"]
  resources: ["apiservices"]
  resourceNames: ["v1.workloads.strata.dev", "v1beta1.workloads.strata.dev", "v1alpha1.workloads.strata.dev"]
  verbs: ["create", "patch", "update", "delete"]
- apiGroups: ["apiregistration.k8s.io"]
  resources: ["apiservices"]
  resourceNames: ["v1.strata-adoption.workloads.strata.dev"]
  verbs: ["create", "patch", "update"]
- apiGroups: ["rbac.authorization.k8s.io"]
  resources: ["clusterroles"]
  resourceNames: ["strata"]
  verbs: ["get"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "strata"
  labels:
    app.kubernetes.io/name: "strata"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "strata"}
subjects:
- {kind: ServiceAccount, name: "strata", namespace: "strata-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: strata-authentication-reader
  namespace: kube-system
  labels:
    app.kubernetes.io/name: "strata"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {kind: ServiceAccount, name: "strata", namespace: "strata-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
rules:
- apiGroups: [""]
  resources: ["secrets"]
  resourceNames: ["strata-serving-cert"]
  verbs: ["get", "watch", "create", "patch", "update"]
- apiGroups: [""]
  resources: ["configmaps"]
  resourceNames: ["strata-store"]
  verbs: ["get", "create", "patch"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "strata"}
subjects:
- {kind: ServiceAccount, name: "strata", namespace: "strata-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: strata-view
  labels:
    app.kubernetes.io/name: "strata"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: ["workloads.strata.dev"]
  resources: ["workerpools"]
  verbs: ["get", "list", "watch"]
- apiGroups: ["workloads.strata.dev"]
  resources: ["workerpools/status"]
  verbs: ["get"]
- apiGroups: ["workloads.strata.dev"]
  resources: ["workerpools/scale"]
  verbs: ["get"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: strata-edit
  labels:
    app.kubernetes.io/name: "strata"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: ["workloads.strata.dev"]
  resources: ["workerpools"]
  verbs: ["create", "update", "patch", "delete", "deletecollection"]
- apiGroups: ["workloads.strata.dev"]
  resources: ["workerpools/scale"]
  verbs: ["update", "patch"]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
rules:
- apiGroups: [""]
  resources: ["secrets"]
  resourceNames: ["strata-etcd"]
  verbs: ["get", "watch", "create", "patch", "update"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: strata-etcd}
subjects:
- {kind: ServiceAccount, name: strata-etcd, namespace: "strata-system"}
---
# etcd fills this in, and admits only clients that have the certificate in it.
apiVersion: v1
kind: Secret
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: apiserver}
    ports:
    - port: 2379
---
apiVersion: v1
kind: Service
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
spec:
  selector: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
  ports:
  - {name: etcd, port: 2379, targetPort: etcd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
spec:
  # Change this only with --etcd-replicas. Scaling does not make a pod a member.
  replicas: 1
  serviceName: strata-etcd
  # Lets a corrected spec replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
    spec:
      serviceAccountName: strata-etcd
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: etcd
        image: "strata:dev"
        command: ["strata", etcd]
        args:
        - "--service=strata-system/strata-etcd:2379"
        - "--bind-address=0.0.0.0"
        - "--data-dir=/var/lib/strata/data"
        ports:
        - {name: etcd, containerPort: 2379}
        readinessProbe:
          tcpSocket: {port: etcd}
          periodSeconds: 2
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: data, mountPath: /var/lib/strata}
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
# The servers fill this in with a CA and their serving certificate.
apiVersion: v1
kind: Secret
metadata:
  name: strata-serving-cert
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
---
apiVersion: v1
kind: Service
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
spec:
  selector: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: apiserver}
  ports:
  - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: apiserver}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: apiserver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: apiserver}
    spec:
      serviceAccountName: "strata"
      # A Service's own variables could be taken for those of the storage commands.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: apiserver}
      containers:
      - name: "strata"
        image: "strata:dev"
        command: ["strata", serve]
        args:
        - "--in-cluster"
        - "--service=strata-system/strata"
        - "--bind-address=0.0.0.0"
        - "--secure-port=8443"
        - "--shutdown-delay-duration=5s"
        - "--etcd-servers=https://strata-etcd.strata-system.svc:2379"
        - "--etcd-cafile=/etc/strata/etcd/ca.crt"
        - "--etcd-certfile=/etc/strata/etcd/tls.crt"
        - "--etcd-keyfile=/etc/strata/etcd/tls.key"
        env:
        - {name: STRATA_ETCD_SERVERS, value: "https://strata-etcd.strata-system.svc:2379"}
        - {name: STRATA_ETCD_CAFILE, value: "/etc/strata/etcd/ca.crt"}
        - {name: STRATA_ETCD_CERTFILE, value: "/etc/strata/etcd/tls.crt"}
        - {name: STRATA_ETCD_KEYFILE, value: "/etc/strata/etcd/tls.key"}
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
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: etcd-tls, mountPath: /etc/strata/etcd, readOnly: true}
      volumes:
      - {name: tmp, emptyDir: {}}
      - name: etcd-tls
        secret:
          secretName: "strata-etcd"
          defaultMode: 288 # 0440
          items:
          - {key: ca.crt, path: ca.crt}
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
