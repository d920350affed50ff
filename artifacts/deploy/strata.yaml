apiVersion: v1
kind: Namespace
metadata:
  name: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
    strata.dev/keep: data
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  annotations:
    strata.dev/settings: "etcd-replicas=3"
---
# A dead APIService holds up the deletion of every namespace, so these pods go before ordinary ones.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: strata
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
value: 1000000
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
---
# This role owns the APIServices that the servers register, so deleting it removes them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "strata"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
  annotations:
    strata.dev/settings: "etcd-replicas=3"
rules:
- apiGroups: ["authentication.k8s.io"]
  resources: ["tokenreviews"]
  verbs: ["create"]
- apiGroups: ["authorization.k8s.io"]
  resources: ["subjectaccessreviews"]
  verbs: ["create"]
- apiGroups: [""]
  resources: ["namespaces"]
  verbs: ["get","list","watch"]
- apiGroups: [""]
  resources: ["resourcequotas"]
  verbs: ["list","watch"]
- apiGroups: [""]
  resources: ["resourcequotas/status"]
  verbs: ["update"]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: ["mutatingwebhookconfigurations"]
  verbs: ["list","watch"]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: ["validatingwebhookconfigurations"]
  verbs: ["list","watch"]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: ["mutatingadmissionpolicies","mutatingadmissionpolicybindings"]
  verbs: ["list","watch"]
- apiGroups: ["admissionregistration.k8s.io"]
  resources: ["validatingadmissionpolicies","validatingadmissionpolicybindings"]
  verbs: ["list","watch"]
- apiGroups: ["constraints.gatekeeper.sh"]
  resources: ["*"]
  verbs: ["get","list","watch"]
- apiGroups: ["flowcontrol.apiserver.k8s.io"]
  resources: ["flowschemas","prioritylevelconfigurations"]
  verbs: ["list","watch"]
- apiGroups: ["flowcontrol.apiserver.k8s.io"]
  resources: ["flowschemas/status"]
  verbs: ["patch"]
- apiGroups: ["apiregistration.k8s.io"]
  resources: ["apiservices"]
  verbs: ["list"]
- apiGroups: ["apiregistration.k8s.io"]
  resources: ["apiservices"]
  resourceNames: ["v1.workloads.strata.dev","v1beta1.workloads.strata.dev","v1alpha1.workloads.strata.dev"]
  verbs: ["create","patch","update","delete"]
- apiGroups: ["apiregistration.k8s.io"]
  resources: ["apiservices"]
  resourceNames: ["v1.strata-adoption.workloads.strata.dev","openapi.strata-adoption.workloads.strata.dev"]
  verbs: ["create","patch","update","delete"]
- apiGroups: ["apiextensions.k8s.io"]
  resources: ["customresourcedefinitions"]
  resourceNames: ["workerpools.workloads.strata.dev"]
  verbs: ["get","patch"]
- apiGroups: ["rbac.authorization.k8s.io"]
  resources: ["clusterroles"]
  resourceNames: ["strata"]
  verbs: ["get"]
- apiGroups: ["rbac.authorization.k8s.io"]
  resources: ["clusterroles"]
  resourceNames: ["strata-apiservices"]
  verbs: ["get", "update"]
---
# The servers keep here their right to delete each APIService that they have registered, for when its version has left these manifests.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "strata-apiservices"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "strata-apiservices"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "strata-apiservices"}
subjects:
- {kind: ServiceAccount, name: "strata", namespace: "strata-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "strata"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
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
    strata.dev/installation: "strata-system"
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
    strata.dev/installation: "strata-system"
rules:
- apiGroups: [""]
  resources: ["secrets"]
  resourceNames: ["strata-serving-cert"]
  verbs: ["get","watch","create","patch","update"]
- apiGroups: [""]
  resources: ["configmaps"]
  resourceNames: ["strata-store"]
  verbs: ["get","create","patch"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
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
    strata.dev/installation: "strata-system"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
  annotations:
    strata.dev/settings: "etcd-replicas=3"
rules:
- apiGroups: ["workloads.strata.dev"]
  resources: ["workerpools"]
  verbs: ["get","list","watch"]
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
    strata.dev/installation: "strata-system"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
  annotations:
    strata.dev/settings: "etcd-replicas=3"
rules:
- apiGroups: ["workloads.strata.dev"]
  resources: ["workerpools"]
  verbs: ["create","update","patch","delete","deletecollection"]
- apiGroups: ["workloads.strata.dev"]
  resources: ["workerpools/scale"]
  verbs: ["update","patch"]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
rules:
- apiGroups: [""]
  resources: ["secrets"]
  resourceNames: ["strata-etcd"]
  verbs: ["get","watch","create","patch","update"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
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
    strata.dev/installation: "strata-system"
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: apiserver}
    - podSelector:
        matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: snapshots}
    ports:
    - port: 2379
  - from:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
    ports:
    - port: 2379
    - port: 2380
    - port: 2381
---
apiVersion: v1
kind: Service
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  selector: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
  ports:
  - {name: etcd, port: 2379, targetPort: etcd}
---
apiVersion: v1
kind: Service
metadata:
  name: strata-etcd-0
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  selector: {statefulset.kubernetes.io/pod-name: strata-etcd-0}
  # Members must reach each other in order to become ready.
  publishNotReadyAddresses: true
  ports:
  - {name: etcd, port: 2379}
  - {name: peer, port: 2380}
  - {name: state, port: 2381}
---
apiVersion: v1
kind: Service
metadata:
  name: strata-etcd-1
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  selector: {statefulset.kubernetes.io/pod-name: strata-etcd-1}
  # Members must reach each other in order to become ready.
  publishNotReadyAddresses: true
  ports:
  - {name: etcd, port: 2379}
  - {name: peer, port: 2380}
  - {name: state, port: 2381}
---
apiVersion: v1
kind: Service
metadata:
  name: strata-etcd-2
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  selector: {statefulset.kubernetes.io/pod-name: strata-etcd-2}
  # Members must reach each other in order to become ready.
  publishNotReadyAddresses: true
  ports:
  - {name: etcd, port: 2379}
  - {name: peer, port: 2380}
  - {name: state, port: 2381}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: strata-etcd
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
  annotations:
    strata.dev/settings: "etcd-replicas=3"
spec:
  # Change this only through the manifests. Scaling does not make a pod a member.
  replicas: 3
  # The servers connect to a new pod before the next one goes.
  minReadySeconds: 5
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
      # A member that is told to stop goes on serving for as long as the quorum needs it, up to a week.
      terminationGracePeriodSeconds: 604800
      priorityClassName: strata
      # A Service's own variables could be taken for those of the storage commands.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: etcd}
      containers:
      - name: etcd
        image: "strata:dev"
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          readOnlyRootFilesystem: true
        command: ["strata", etcd]
        args:
        - "--service=strata-system/strata-etcd:2379"
        - "--bind-address=0.0.0.0"
        - "--data-dir=/var/lib/strata/data"
        - "--members=strata-etcd-0.strata-system.svc,strata-etcd-1.strata-system.svc,strata-etcd-2.strata-system.svc"
        - "--member=$(POD_NAME).strata-system.svc"
        - "--peer-port=2380"
        - "--state-port=2381"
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
        resources: {"requests":{"cpu":"100m","memory":"512Mi"}}
        volumeMounts:
        - {name: data, mountPath: /var/lib/strata}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: "8Gi"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: strata-snapshots
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
    strata.dev/keep: data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: "16Gi"}
---
# Not a CronJob: a pod that stays is also where to run "storage recover" on these files.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: strata-snapshots
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
  annotations:
    strata.dev/settings: "etcd-replicas=3"
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: snapshots}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: snapshots}
    spec:
      automountServiceAccountToken: false
      priorityClassName: strata
      # A Service's own variables could be taken for those of the storage commands.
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
      - name: snapshots
        image: "strata:dev"
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        command: ["strata", storage, snapshot]
        args: ["/snapshots", "--every=24h0m0s", "--keep=7"]
        env:
        - {name: STRATA_ETCD_SERVERS, value: "https://strata-etcd-0.strata-system.svc:2379,https://strata-etcd-1.strata-system.svc:2379,https://strata-etcd-2.strata-system.svc:2379"}
        - {name: STRATA_ETCD_CAFILE, value: "/etc/strata/etcd/ca.crt"}
        - {name: STRATA_ETCD_CERTFILE, value: "/etc/strata/etcd/tls.crt"}
        - {name: STRATA_ETCD_KEYFILE, value: "/etc/strata/etcd/tls.key"}
        resources: {"requests":{"cpu":"10m","memory":"128Mi"}}
        volumeMounts:
        - {name: snapshots, mountPath: /snapshots}
        - {name: etcd-tls, mountPath: /etc/strata/etcd, readOnly: true}
      volumes:
      - {name: snapshots, persistentVolumeClaim: {claimName: strata-snapshots}}
      - name: etcd-tls
        secret:
          secretName: "strata-etcd"
          defaultMode: 288 # 0440
          items:
          - {key: ca.crt, path: ca.crt}
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
---
# The servers fill this in with a CA and their serving certificate.
apiVersion: v1
kind: Secret
metadata:
  name: strata-serving-cert
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
---
apiVersion: v1
kind: Service
metadata:
  name: "strata"
  namespace: "strata-system"
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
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
    strata.dev/installation: "strata-system"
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
    strata.dev/installation: "strata-system"
  annotations:
    strata.dev/settings: "etcd-replicas=3"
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
      terminationGracePeriodSeconds: 75
      priorityClassName: strata
      # A Service's own variables could be taken for those of the storage commands.
      enableServiceLinks: false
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
        # Otherwise a rollout could leave both new pods on one node.
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: "strata", app.kubernetes.io/component: apiserver}
      containers:
      - name: "strata"
        image: "strata:dev"
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
        command: ["strata", serve]
        args:
        - "--service=strata-system/strata"
        - "--etcd-servers=https://strata-etcd-0.strata-system.svc:2379,https://strata-etcd-1.strata-system.svc:2379,https://strata-etcd-2.strata-system.svc:2379"
        - "--in-cluster"
        - "--bind-address=0.0.0.0"
        - "--secure-port=10250"
        - "--shutdown-delay-duration=10s"
        - "--etcd-cafile=/etc/strata/etcd/ca.crt"
        - "--etcd-certfile=/etc/strata/etcd/tls.crt"
        - "--etcd-keyfile=/etc/strata/etcd/tls.key"
        env:
        - {name: STRATA_ETCD_SERVERS, value: "https://strata-etcd-0.strata-system.svc:2379,https://strata-etcd-1.strata-system.svc:2379,https://strata-etcd-2.strata-system.svc:2379"}
        - {name: STRATA_ETCD_CAFILE, value: "/etc/strata/etcd/ca.crt"}
        - {name: STRATA_ETCD_CERTFILE, value: "/etc/strata/etcd/tls.crt"}
        - {name: STRATA_ETCD_KEYFILE, value: "/etc/strata/etcd/tls.key"}
        ports:
        - {name: https, containerPort: 10250}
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
        resources: {"requests":{"cpu":"100m","memory":"512Mi"}}
        volumeMounts:
        - {name: etcd-tls, mountPath: /etc/strata/etcd, readOnly: true}
      volumes:
      - name: etcd-tls
        secret:
          secretName: "strata-etcd"
          defaultMode: 288 # 0440
          items:
          - {key: ca.crt, path: ca.crt}
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
---
# Refuses a CRD that an APIService of these servers would hide. Each such APIService is a parameter in turn.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: strata-crds
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  # Parameters are loaded before the match conditions run, so a failure would stop every CRD of the cluster.
  failurePolicy: Ignore
  paramKind: {apiVersion: apiregistration.k8s.io/v1, kind: APIService}
  matchConstraints:
    resourceRules:
    - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: concerns-these-servers
    expression: >-
      object.spec.group in ["workloads.strata.dev"] &&
      request.?options.?fieldManager.orValue('') != "strata-adopt"
  validations:
  - reason: Forbidden
    expression: >-
      params.spec.group != object.spec.group ||
      !object.spec.versions.exists(v, v.served && v.name == params.spec.version) ||
      (oldObject != null && oldObject.spec.versions.exists(v, v.served && v.name == params.spec.version))
    messageExpression: >-
      'strata serves all of ' + params.spec.group + '/' + params.spec.version + ' through an APIService, so no request would reach this CRD. ' +
      'Give a new kind to its servers, with "strata manifests --api", or put it in another group or version. ' +
      'To apply the CRD of an adopted kind, see that the servers run'
  - reason: Forbidden
    expression: >-
      params.metadata.name != "openapi.strata-adoption.workloads.strata.dev" || !(object.metadata.name in ["workerpools.workloads.strata.dev"]) ||
      (oldObject != null && object.spec.versions == oldObject.spec.versions) ||
      object.metadata.?annotations[?"strata.dev/reviewed-generation"].orValue('') == (oldObject == null ? '0' : string(oldObject.metadata.generation))
    message: strata has adopted workloads.strata.dev, and could not be asked whether this change to its CRD has any effect. See that the servers run, and apply it again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: strata-crds
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  policyName: strata-crds
  validationActions: [Deny]
  paramRef:
    selector:
      matchLabels: {app.kubernetes.io/name: "strata"}
    parameterNotFoundAction: Allow
---
# Lets a chart apply an adopted kind's CRD again, and keeps that CRD from serving. kube-apiserver calls
# itself, and passes the call on to the servers. If they do not answer, the policy above decides.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: strata-crds
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
webhooks:
- name: workloads.strata.dev.crds.strata.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  clientConfig:
    service: {namespace: default, name: kubernetes, path: "/apis/strata-adoption.workloads.strata.dev/v1"}
  rules:
  - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: [customresourcedefinitions], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
  - name: concerns-these-kinds
    expression: >-
      request.?name.orValue('') in ["workerpools.workloads.strata.dev"] &&
      request.?options.?fieldManager.orValue('') != "strata-adopt"
---
# Refuses an upgrade that lacks a flag on which the API or its data depends.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: strata-settings
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {app.kubernetes.io/name: "strata", strata.dev/installation: "strata-system"}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE]}
    - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets], operations: [UPDATE]}
    - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [clusterroles], operations: [UPDATE]}
  variables:
  - name: named
    expression: >-
      object.metadata.?annotations['strata.dev/settings'].orValue('').split(' ') +
      object.metadata.?annotations['strata.dev/unset'].orValue('').split(' ')
  - name: forgotten
    expression: >-
      oldObject.metadata.?annotations['strata.dev/settings'].orValue('').split(' ').filter(s, s != '' && !(s in variables.named))
  validations:
  - expression: "!('etcd-replicas=3' in variables.forgotten)"
    message: the bundled etcd has three members, and cannot go back to one. Leave out --etcd-replicas, or to use another etcd add --unset=etcd-replicas=3
  - expression: size(variables.forgotten) == 0
    messageExpression: >-
      'the installation has the setting ' + variables.forgotten[0] + ', which these manifests lack. Give that flag to ' +
      '"strata manifests" again, or drop it on purpose with --unset=' + variables.forgotten[0]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: strata-settings
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
spec:
  policyName: strata-settings
  validationActions: [Deny]
---
# Keeps the data when all of these manifests are deleted. The finalizers keep the policy in force for a second attempt.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: strata-data
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
    strata.dev/keep: policy
  finalizers: [strata.dev/keep]
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {app.kubernetes.io/name: "strata", strata.dev/installation: "strata-system", strata.dev/keep: data}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [namespaces, persistentvolumeclaims], operations: [DELETE]}
  validations:
  # "kubectl delete --force" asks for no grace period.
  - expression: >-
      request.?options.?gracePeriodSeconds.orValue(-1) == 0 || has(oldObject.metadata.deletionTimestamp) ||
      (request.resource.resource != 'namespaces' && has(namespaceObject.metadata.deletionTimestamp))
    message: it is kept, as it holds the API's data, which the next installation serves. To delete that data for good, add --force
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: strata-data
  labels:
    app.kubernetes.io/name: "strata"
    strata.dev/installation: "strata-system"
    strata.dev/keep: policy
  finalizers: [strata.dev/keep]
spec:
  policyName: strata-data
  validationActions: [Deny]
