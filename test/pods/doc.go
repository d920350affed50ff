// Package pods tests installations in real pods: on three nodes with kubelets,
// containerd, kube-proxy, cluster DNS and volumes, all on this machine and with
// no registry. Run it with "make e2e-pods".
//
// isolate.sh starts the test binary in Linux namespaces of its own, where it runs
// the control plane, and node.sh is each node. Nothing there reaches the machine's
// network or changes its kernel settings or cgroups. So neither resource limits
// nor NetworkPolicies are enforced.
package pods
