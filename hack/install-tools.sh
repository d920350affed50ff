#!/usr/bin/env bash
# Installs the programs that the end-to-end tests, benchmarks and checks run.
#
#   hack/install-tools.sh [TOOL...]
#
# TOOL is etcd, etcdctl, etcdutl, kubectl, kube-apiserver, kube-controller-manager,
# helm3, helm4, golangci-lint or protoc; the default is all but the last two. They go
# to bin/, or to the folder that STRATA_TOOLS names. One that is up to date is left alone.
# There are also promtool, etcd-VERSION, kine-VERSION and kine-postgres-VERSION for
# make stores, and nodes and strata-COMMIT for make e2e-pods.
# nodes installs Debian packages on this machine.
set -euo pipefail

kubernetes_version=${KUBERNETES_VERSION:-1.34.3}
helm3_version=3.19.0
helm4_version=4.2.0
coredns_version=1.8.4
golangci_lint_version=2.12.2
postgresql_version=18.6
protobuf_version=7.35.1

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${STRATA_TOOLS:-$root/bin}"
tools=$(cd "${STRATA_TOOLS:-$root/bin}" && pwd)
cd "$root"

fail() {
	echo "install-tools: $*" >&2
	exit 1
}

# from_conda TOOL PACKAGE VERSION [PROGRAM] links TOOL from an environment that holds one
# conda-forge package. Without micromamba, a TOOL on the PATH will do.
from_conda() {
	local tool=$1 package=$2 version=$3 program=${4:-$1}
	local prefix="$tools/.conda/$package-$version" found
	if [[ ! -e $prefix/.complete ]]; then
		if ! command -v micromamba >/dev/null; then
			found=$(command -v "$tool") ||
				fail "$tool is missing, and so is micromamba, which would install it from conda-forge: put micromamba, or $tool $version, on your PATH"
			echo "install-tools: micromamba is missing, so using $found, which may not be version $version" >&2
			[[ $found -ef $tools/$tool ]] || ln -sf "$found" "$tools/$tool"
			return
		fi
		echo "install-tools: installing $package $version" >&2
		rm -rf "$prefix"
		micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package=$version" >&2 ||
			fail "conda-forge did not supply $package $version for this platform"
		touch "$prefix/.complete"
	fi
	[[ $tools/$tool -ef $prefix/bin/$program ]] || ln -sf "$prefix/bin/$program" "$tools/$tool"
}

# from_etcd_module TOOL MODULE builds TOOL at the etcd version in go.mod. It
# works on a copy of go.mod, so that the dependencies, and with them the build
# cache, are those of the project.
from_etcd_module() {
	local tool=$1 module=$2 version
	command -v go >/dev/null || fail "Go is missing: $tool is built from its Go module"
	version=$(go list -m -f '{{.Version}}' go.etcd.io/etcd/server/v3)
	if [[ -x $tools/$tool && $(go version -m "$tools/$tool") == *"$module"$'\t'"$version"$'\t'* ]]; then
		return
	fi
	echo "install-tools: building $tool $version" >&2
	cp go.mod go.sum "$scratch"
	go mod edit -require "$module@$version" "$scratch/go.mod"
	go build -modfile "$scratch/go.mod" -mod mod -ldflags '-s -w' -o "$tools/$tool" "$module"
}

# old_etcd VERSION builds an etcd with the dependencies that it was released with.
old_etcd() {
	[[ ! -x $tools/etcd-$1 ]] || return 0
	echo "install-tools: building etcd $1" >&2
	local module
	module=$(mktemp -d "$scratch/etcd.XXXX")
	go -C "$module" mod init old-etcd
	go -C "$module" get "go.etcd.io/etcd/server/v3@v$1"
	go -C "$module" build -ldflags '-s -w' -o "$tools/etcd-$1" go.etcd.io/etcd/server/v3
}

# kine TOOL VERSION CGO needs a C compiler only for SQLite. Apart from etcd's, it takes
# the project's versions of modules, so that every kine shares one build of those.
kine() {
	[[ ! -x $tools/$1 ]] || return 0
	echo "install-tools: building $1" >&2
	local module
	module=$(mktemp -d "$scratch/kine.XXXX")
	cp hack/testdata/kine/main.go "$module"
	go -C "$module" mod init kine
	go list -deps -f '{{with .Module}}{{if not .Main}}-replace={{.Path}}={{.Path}}@{{.Version}}{{end}}{{end}}' ./cmd/strata |
		grep -v =go.etcd.io/ | sort -u | xargs go -C "$module" mod edit -require "github.com/k3s-io/kine@v$2"
	CGO_ENABLED=$3 CGO_CFLAGS='-O0 -DSQLITE_ENABLE_DBSTAT_VTAB' go -C "$module" build -mod mod -ldflags '-s -w' -o "$tools/$1" .
}

# conda-forge's Prometheus lacks promtool. Debian's package is unpacked, not
# installed, which would start a server.
promtool() {
	[[ ! -x $tools/promtool ]] || return 0
	local found
	if found=$(type -P promtool); then
		ln -sf "$found" "$tools/promtool"
		return
	fi
	(cd "$scratch" && { apt-get download promtool 2>/dev/null || apt-get download prometheus; } >&2 && dpkg --extract prom*.deb debian) ||
		fail "promtool is missing, and apt did not supply it: run apt-get update, or put promtool on your PATH"
	cp "$scratch/debian/usr/bin/promtool" "$tools"
}

# nodes installs what test/pods needs to run pods, beside a control plane.
nodes() {
	local program package missing=()
	for program in kube-scheduler kubelet kube-proxy; do
		from_conda "$program" kubernetes-server "$kubernetes_version"
	done
	from_conda coredns coredns $coredns_version
	command -v dpkg-query >/dev/null || fail "the nodes need Debian's containerd, crun and containernetworking-plugins, and this is not Debian"
	for package in containerd crun containernetworking-plugins conntrack iptables iproute2 procps curl; do
		[[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	echo "install-tools: installing ${missing[*]}" >&2
	{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"; } >&2 ||
		fail "apt did not install ${missing[*]}, which takes root"
}

# release COMMIT builds the binary of an earlier release, to upgrade from.
release() {
	[[ ! -x $tools/strata-$1 ]] || return 0
	echo "install-tools: building strata $1" >&2
	mkdir "$scratch/$1"
	git archive "$1" | tar -x -C "$scratch/$1"
	CGO_ENABLED=0 go -C "$scratch/$1" build -ldflags '-s -w' -o "$tools/strata-$1" ./cmd/strata
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

(($#)) || set -- kubectl kube-apiserver kube-controller-manager helm3 helm4 etcd etcdctl etcdutl
for tool; do
	case $tool in
	kubectl) from_conda "$tool" kubernetes-client $kubernetes_version ;;
	kube-apiserver | kube-controller-manager) from_conda "$tool" kubernetes-server $kubernetes_version ;;
	helm3) from_conda "$tool" kubernetes-helm $helm3_version helm ;;
	helm4) from_conda "$tool" kubernetes-helm $helm4_version helm ;;
	golangci-lint) from_conda "$tool" golangci-lint $golangci_lint_version ;;
	protoc) from_conda "$tool" libprotobuf $protobuf_version ;;
	etcd) from_etcd_module "$tool" go.etcd.io/etcd/server/v3 ;;
	etcdctl | etcdutl) from_etcd_module "$tool" "go.etcd.io/etcd/$tool/v3" ;;
	etcd-3.4.*) from_conda "$tool" etcd "${tool#etcd-}" etcd ;;
	etcd-*) old_etcd "${tool#etcd-}" ;;
	kine-postgres-*)
		from_conda postgres postgresql $postgresql_version
		from_conda initdb postgresql $postgresql_version
		kine "$tool" "${tool#kine-postgres-}" 0
		;;
	kine-*) kine "$tool" "${tool#kine-}" 1 ;;
	promtool) promtool ;;
	nodes) nodes ;;
	strata-*) release "${tool#strata-}" ;;
	*) fail "unknown tool '$tool': use etcd, etcdctl, etcdutl, kubectl, kube-apiserver, kube-controller-manager, helm3, helm4, golangci-lint, protoc, promtool, nodes, etcd-VERSION, kine-VERSION, kine-postgres-VERSION or strata-COMMIT" ;;
	esac
done
