#!/usr/bin/env bash
# Runs the examples against a real model in llama.cpp, through all three APIs.
#
#   scripts/live/run.sh WORK_DIR
#
# Needs micromamba, python3, curl and 9 GB in WORK_DIR, where the model and the runs are kept.
# SKILLODDS names a binary to use in place of a fresh build, and PORT the server's port.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
mkdir -p "${1:?usage: run.sh WORK_DIR}"
work=$(cd "$1" && pwd)
model=SmolLM2-1.7B-Instruct
url=http://127.0.0.1:${PORT:-18080}
runs=$work/runs/$(date -u +%Y%m%dT%H%M%SZ)

if [ -z "${SKILLODDS:-}" ]; then
  cargo build --manifest-path "$root/Cargo.toml"
  SKILLODDS=$root/target/debug/skillodds
fi
[ -d "$work/llama" ] || micromamba create -y -p "$work/llama" -c conda-forge 'llama.cpp=*=cpu*'
if [ ! -f "$work/$model.gguf" ]; then
  python3 -m venv "$work/venv"
  "$work/venv/bin/pip" install --quiet gguf numpy huggingface_hub
  "$work/venv/bin/hf" download "HuggingFaceTB/$model" config.json tokenizer.json model.safetensors \
    --local-dir "$work/$model"
  "$work/venv/bin/python" "$here/to_gguf.py" "$work/$model" "$work/f16.gguf"
  "$work/llama/bin/llama-quantize" "$work/f16.gguf" "$work/q8.gguf" Q8_0 >"$work/quantize.log" 2>&1
  rm "$work/f16.gguf"
  mv "$work/q8.gguf" "$work/$model.gguf"
fi

"$work/llama/bin/llama-server" --model "$work/$model.gguf" --alias "$model" --host 127.0.0.1 \
  --port "${url##*:}" --offline --no-ui --jinja --chat-template-file "$here/chat.jinja" \
  --parallel 4 --ctx-size 8192 >"$work/server.log" 2>&1 &
server=$!
trap 'kill "$server"' EXIT
curl --silent --fail --retry 120 --retry-delay 1 --retry-all-errors --output /dev/null "$url/health"

# The cleared environment keeps any real key away from the server.
measure() {
  local name=$1 agent=$2
  shift 2
  (cd "$root" && env -i PATH="$PATH" "$SKILLODDS" run "$@" --agent "$agent" --model "$model" \
    --base-url "$url" --concurrency 4 --max-output-tokens 200 --out "$runs/$name-$agent")
}

require() {
  python3 - "$runs/$1" "$2" <<'PYTHON'
import json, sys
folder, claim = sys.argv[1:]
case = json.load(open(f"{folder}/report.json"))["cases"][0]
ends = [json.loads(line) for line in open(f"{folder}/trials.jsonl")]
events = [event for end in ends if "trace" in end for event in end["trace"]["events"]]
shown = {
    "regression": bool(case["comparison"] and case["comparison"]["regressed"]),
    "tool call": any(event["type"] == "call" and event["succeeded"] for event in events),
}
sys.exit(None if shown[claim] else f"{folder} shows no {claim}")
PYTHON
}

for agent in anthropic openai openai-responses; do
  measure commit-message "$agent" examples/commit-message-weakened --samples 20 \
    --baseline examples/commit-message || [ $? -eq 1 ]
  require "commit-message-$agent" regression
  measure refund "$agent" examples/refund --case "recent order" --samples 4 --no-gate
  require "refund-$agent" "tool call"
done
(cd "$root" && env -i PATH="$PATH" "$SKILLODDS" ablate examples/commit-message --agent openai --model "$model" \
  --base-url "$url" --concurrency 4 --max-output-tokens 200 --out "$runs/ablation")
echo "Each API caught the weakened skill and made real tool calls. The runs are in $runs"
