#!/usr/bin/env bash
# Boots a node inside isolate.sh. Killing this process is a power cut: every process
# of the node ends, and the next boot has only what is under HOME.
#
#   node.sh NUMBER HOME KUBECONFIG CA_FILE SANDBOX_IMAGE_TAR
#
# Node N has the address 10.240.0.N, and its pods have 10.244.N.0/24.
set -euo pipefail
source "$(dirname "$0")/protect.sh"
[[ -v STRATA_PODS_ISOLATED ]] || refuse "Run this inside isolate.sh."
number=$1 home=$2 kubeconfig=$3 ca_file=$4 sandbox_image=$5
name=node$number

if [[ ${6-} != --inside ]]; then
	if [[ ! -e /run/netns/$name ]]; then
		ip netns add "$name"
		ip link add "$name" master lan type veth peer name eth0 netns "$name"
		ip route add "10.244.$number.0/24" via "10.240.0.$number"
		ip -netns "$name" link set lo up
		ip -netns "$name" link set eth0 up
		ip -netns "$name" address add "10.240.0.$number/24" dev eth0
		ip -netns "$name" route add 10.96.0.0/16 dev eth0
		for other in 1 2 3; do
			((other == number)) || ip -netns "$name" route add "10.244.$other.0/24" via "10.240.0.$other" dev eth0 onlink
		done
	fi
	ip link set "$name" up
	exec nsenter --net="/run/netns/$name" unshare --mount --propagation private --pid --uts --mount-proc --fork --kill-child "$0" "$@" --inside
fi
(($$ == 1)) || refuse "This is not the first process of new namespaces."

hostname "$name"
sysctl --quiet --write net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
mkdir -p "$home"/{lib,log}
mount --bind "$home/lib" /var/lib
mount --bind "$home/log" /var/log
mount --types tmpfs tmpfs /run

protect_kernel
for hierarchy in $(cgroups); do
	require_read_only "$hierarchy"
done
# A kubelet would set these for the whole machine. It leaves alone what has its value already.
pretend() {
	echo "$2" >"/run/${1##*/}"
	mount --bind "/run/${1##*/}" "/proc/sys/$1"
}
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend vm/overcommit_memory 1
mount --make-rshared /

mkdir -p /run/cni "$home/bin"
cat >/run/cni/pods.conflist <<END
{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [{
    "type": "bridge", "isDefaultGateway": true, "hairpinMode": true,
    "ipam": {"type": "host-local", "subnet": "10.244.$number.0/24", "dataDir": "/run/addresses"}
  }]
}
END
cat >"$home/bin/crun-without-cgroups" <<'END'
#!/bin/sh
exec crun --cgroup-manager=disabled "$@"
END
chmod +x "$home/bin/crun-without-cgroups"
cat >/run/containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/helper:test"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "/run/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "$home/bin/crun-without-cgroups"
END
cat >/run/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication:
  x509: {clientCAFile: "$ca_file"}
clusterDomain: cluster.local
clusterDNS: [10.240.0.254]
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins
# The machine's cgroups, memory and disk are not the node's to manage.
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: "0%"}
failSwapOn: false
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true}
END

containerd --config /run/containerd.toml &>>/var/log/containerd.log &
until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.1; done
ctr --namespace k8s.io images import "$sandbox_image"
echo "The container runtime is up."
kubelet --config /run/kubelet.yaml --kubeconfig "$kubeconfig" --node-ip "10.240.0.$number" &>>/var/log/kubelet.log &
"$(dirname "$0")/proxy.sh" "$kubeconfig" "$name" &>>/var/log/kube-proxy.log &
# The node goes down when one of the three does.
wait -n
