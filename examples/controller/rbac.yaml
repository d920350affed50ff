# What the example controller needs. Whoever may write a WorkerPool can run pods
# in its namespace through this controller.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: workerpool-controller
  namespace: strata-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: workerpool-controller
rules:
- apiGroups: [workloads.strata.dev]
  resources: [workerpools]
  verbs: [list, watch]
- apiGroups: [workloads.strata.dev]
  # Some clusters ask for "finalizers" before an owner reference may block a deletion.
  resources: [workerpools/status, workerpools/finalizers]
  verbs: [update]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: workerpool-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: workerpool-controller}
subjects:
- {kind: ServiceAccount, name: workerpool-controller, namespace: strata-system}
