# shellcheck shell=bash
# Functions with which isolate.sh and node.sh keep kubelets and their like from changing the machine.

# protect_kernel makes the settings that all namespaces share read-only. Each new /proc needs it.
protect_kernel() {
	local folder
	for folder in /proc/sys/kernel /proc/sys/vm /proc/sys/fs /sys/module; do
		mount --bind --read-only $folder $folder
	done
	require_read_only /proc/sys/kernel/panic /proc/sys/vm/overcommit_memory /proc/sys/fs/file-max /sys/module
}

# cgroups lists the mount points of the machine's cgroups.
cgroups() {
	findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET
}

require_read_only() {
	local path
	for path; do
		[[ ! -w $path ]] || refuse "$path can still be written, so nothing is started."
	done
}

refuse() {
	echo "$*" >&2
	exit 1
}
