#!/usr/bin/env bash
# The original study's sweep: 1, 2 and 3 agents at 2 rounds and 1, 2 and 3 rounds at 2 agents, with grids and with
# programs. Arguments are passed on. `python -m plots` then draws it.
set -euo pipefail
here=$(dirname "$0")
exec "$here/debate.sh" sweep --agents 1,2,3 --rounds 1,2,3 --around agents=2,rounds=2 --direct true,false --soft-eval "$@"
