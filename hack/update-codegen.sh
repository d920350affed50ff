#!/usr/bin/env bash
# Runs the generators of every module that has strata-gen as a tool.
set -euo pipefail
cd "$(dirname "$0")/.."
hack/install-tools.sh protoc
PATH="$(cd "${STRATA_TOOLS:-bin}" && pwd):$PATH"

for module in go.mod examples/*/go.mod; do
	if grep -qs cmd/strata-gen "$module"; then
		go -C "$(dirname "$module")" tool strata-gen
	fi
done
