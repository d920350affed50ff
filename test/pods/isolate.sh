#!/usr/bin/env bash
# Runs a command in network, mount and process namespaces of its own, which end with it.
# They have no link to the machine's network, cannot write its kernel settings or cgroups,
# and do not see its /run, /var/lib or /var/log.
#
#   isolate.sh COMMAND...
set -euo pipefail
source "$(dirname "$0")/protect.sh"

if [[ $1 != --inside ]]; then
	((EUID == 0)) || refuse "The tests with pods need root."
	exec setpriv --pdeathsig KILL unshare --net --mount --propagation private --pid --uts --ipc --mount-proc --fork --kill-child "$0" --inside "$@"
fi
shift
(($$ == 1)) || refuse "This is not the first process of new namespaces."

protect_kernel
# crun refuses a machine that has both versions of cgroups.
if mountpoint --quiet /sys/fs/cgroup/unified; then
	umount /sys/fs/cgroup/unified
fi
for hierarchy in $(cgroups); do
	mount --options remount,bind,ro "$hierarchy"
	require_read_only "$hierarchy"
done
for folder in /run /var/lib /var/log; do
	mount --types tmpfs tmpfs $folder
done

# The nodes plug into this bridge, and the control plane has its address.
ip link set lo up
ip link add lan type bridge
ip address add 10.240.0.254/24 dev lan
ip link set lan up
ip route add 10.96.0.0/16 dev lan
sysctl --quiet --write net.bridge.bridge-nf-call-iptables=0

unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
# Not exec: as the first process, this shell collects the orphans.
STRATA_PODS_ISOLATED=true "$@" &
wait $!
