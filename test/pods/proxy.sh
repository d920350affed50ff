#!/usr/bin/env bash
# Runs kube-proxy so that it sets nothing that is shared with the machine.
#
#   proxy.sh KUBECONFIG NODE_NAME
exec kube-proxy --kubeconfig "$1" --hostname-override "$2" --cluster-cidr 10.244.0.0/16 --oom-score-adj 0 \
	--conntrack-max-per-core 0 --conntrack-tcp-timeout-close-wait 0 --conntrack-tcp-timeout-established 0
