#!/usr/bin/env bash
# Every answer format in all nine wordings, then the table and its plot. Arguments are passed on.
set -euo pipefail
here=$(dirname "$0")
out=runs
previous=
for argument in "$@"; do
  [ "$previous" = --out ] && out=$argument
  [[ $argument = --out=* ]] && out=${argument#--out=}
  previous=$argument
done
"$here/debate.sh" sweep --direct --soft-eval --agents 1 --rounds 1 --prompt-variants \
  --answer-format text,json,yaml,xml,schema,tool,two-stage "$@" --out "$out"
[[ " $* " = *" --dry-run "* ]] || "$here/../.venv/bin/python" -m plots --out "$out" >&2
