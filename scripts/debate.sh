#!/usr/bin/env bash
# `python -m debate` in .venv, which is made first if need be.
set -euo pipefail
root=$(dirname "$0")/..
"$root/scripts/setup.sh"
exec "$root/.venv/bin/python" -m debate "$@"
