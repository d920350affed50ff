#!/usr/bin/env bash
# Installs the committed cmd/strata as a user does, with "go install" from the
# repository's URL, and runs it away from the checkout. Git is pointed at a
# local clone, so the commit need not be published.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$PWD
module=$(go list -m)
commit=$(git rev-parse HEAD)
scratch=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server" 2>/dev/null; rm -rf "$scratch"' EXIT

fail() {
	echo "verify-install: $*" >&2
	exit 1
}

git clone --quiet --bare . "$scratch/repository"
git -C "$scratch/repository" update-ref refs/heads/verify-install "$commit"
mkdir "$scratch/some other folder"
cd "$scratch/some other folder"

GOBIN=$scratch/bin GOPRIVATE=${module%/*} GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
	GIT_CONFIG_KEY_0=url.file://$scratch/repository.insteadOf GIT_CONFIG_VALUE_0=https://$module \
	go install "$module/cmd/strata@$commit"
PATH=$scratch/bin:$PATH

strata version
strata completion bash | bash -n || fail "the completion script is not valid bash"
[[ $(strata __complete storage mig 2>/dev/null) == migrate* ]] || fail "'strata storage mig' does not complete"

mkfifo ready
strata serve --secure-port 0 >ready 2>log &
server=$!
exec 3<ready
read -r -t 120 -u 3 line || fail "the server did not start: $(cat log)"
unset KUBECONFIG
eval "$line"
strata check --kubeconfig "$KUBECONFIG" -f "$root/artifacts/examples/v1.yaml"
kill "$server"
wait "$server" || fail "the server did not stop cleanly: $(cat log)"
server=
