#!/usr/bin/env bash
# The original study's sweep with the `openai` shorthand's model. Arguments are passed on; try --dry-run first.
exec "$(dirname "$0")/sweep_default.sh" --model openai "$@"
