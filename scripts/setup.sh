#!/usr/bin/env bash
# Makes .venv with the tested versions, unless it is up to date. An argument names extras, such as dev.
set -euo pipefail
cd "$(dirname "$0")/.."

stamp=".venv/installed-$(cat setup.cfg constraints.txt | cksum | cut -d' ' -f1)"
[ -e "$stamp${1:-}" ] && exit 0
python=${PYTHON:-python3}
if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "error: Python 3.11 or later is needed; name one in PYTHON" >&2
  exit 2
fi
echo "Installing into .venv; the first time this takes a few minutes." >&2
[ -x .venv/bin/python ] || "$python" -m venv .venv
.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable ".${1:+[$1]}" >&2
touch "$stamp" "$stamp${1:-}"
