#!/usr/bin/env bash
# Runs the study of docs/study.md. It needs 14 GB and about three hours on two cores, and it resumes.
#
# The plan was fixed before any score of the test half was read. The one confirmatory test is debate against voting
# at equal spend on 200 tasks, by the default metric and margin. The four methods are then compared at 2,000 tokens a
# task on the first 40 of those tasks. The dev half served to choose sizes whose costs lie on either side of that.
set -euo pipefail
cd "$(dirname "$0")/.."

OUT=${1:-runs/study}
debate() { "${PYTHON:-.venv/bin/python}" -m debate "$@" --out "$OUT"; }
SETTINGS=(
  --model hf/HuggingFaceTB/SmolLM2-1.7B-Instruct --quantize 8bit --max-tokens 64 --concurrency 32 --cache-mb 11000
  --data fresh/1 --direct --prompt-method answer-only
)

DEBATE=(--agents 3 --rounds 2)

methods() {
  debate sweep "${SETTINGS[@]}" "$@" --protocol debate,mixture,aggregate --agents 3 --rounds 1,2 --set layers=1,2
  debate sweep "${SETTINGS[@]}" "$@" --protocol vote --agents 3,7
}

methods --split dev --n-data 6

# This sweep makes the calls of the main run in one pass over the tasks, which saves reading each prompt twice.
debate sweep "${SETTINGS[@]}" --split test --n-data 200 --protocol debate,vote --agents 3,8 --rounds 2 \
  --around protocol=vote,agents=3 --control alone
debate "${SETTINGS[@]}" "${DEBATE[@]}" --split test --n-data 200 --controls --name main
# This run was added after the plan.
debate "${SETTINGS[@]}" --protocol vote --agents 1 --temperature 0 --split test --n-data 200 --name greedy

debate "${SETTINGS[@]}" "${DEBATE[@]}" --split test --n-data 40 --controls --control placebo --name debate-2
methods --split test --n-data 40

# These commands find the runs of the last two sweeps, send no call, and give each run its name.
FORTY=("${SETTINGS[@]}" --split test --n-data 40)
debate "${FORTY[@]}" --agents 3 --rounds 1 --name debate-1
for agents in 3 7; do
  debate "${FORTY[@]}" --protocol vote --agents $agents --name vote-$agents
done
for size in 1 2; do
  debate "${FORTY[@]}" --protocol mixture --agents 3 --set layers=$size --name mixture-$size
  debate "${FORTY[@]}" --protocol aggregate --agents 3 --rounds $size --name aggregate-$size
done

debate export main greedy debate-{1,2} vote-{3,7} mixture-{1,2} aggregate-{1,2} --format bundle --to "$OUT/study.bundle"

# The two searches were planned after the runs above, whose scores on the test half of fresh/1 were known. Each asks
# whether any method within 2,700 tokens a task beats one call at temperature 0. If another method wins the race, the
# two are compared on the search's test tasks, and whatever comes out is reported.
SEARCH=(search --config docs/search.toml --at-cost 2700tokens --concurrency 32 --cache-mb 5000)
debate "${SEARCH[@]}" --data fresh/1 --max-tokens 64 --n-data 100 --max-cost 1200000tokens --name winner-1
debate "${SEARCH[@]}" --data fresh/2 --max-tokens 192 --n-data 60 --max-cost 700000tokens --name winner-2
debate "${SETTINGS[@]}" --data fresh/2 --max-tokens 192 --protocol vote --agents 1 --temperature 0 --split test \
  --n-data 60 --name greedy-2
debate export winner-{1,2} greedy greedy-2 --format bundle --to "$OUT/search.bundle"
