#!/usr/bin/env bash
# Regenerates every generated Go file of the root module. Needs protoc.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH="${STRATA_TOOLS:-$PWD/bin}:$PATH" go tool strata-gen
