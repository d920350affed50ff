#!/usr/bin/env bash
# Fails if running the generators would change anything. It works on a copy.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p "${STRATA_TOOLS:=bin}"
STRATA_TOOLS=$(cd "$STRATA_TOOLS" && pwd)
export STRATA_TOOLS

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/committed"
git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -cf - | tar -xf - -C "$scratch/committed"
cp -R "$scratch/committed" "$scratch/generated"
"$scratch/generated/hack/update-codegen.sh"

if ! (cd "$scratch" && diff -ru committed generated); then
	echo "The generated code is stale: run make generate, and commit the result." >&2
	exit 1
fi
