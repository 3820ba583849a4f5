#!/usr/bin/env bash
# Runs one oncall command against a real model on llama.cpp's server. A small model proves the wiring, not accuracy.
# Usage: bench/real-model.sh MODEL.gguf [ARGUMENT…]      The arguments default to: demo
# It needs llama-server on the PATH, and a built dist/. real-model.py makes a GGUF file of Granite 3.3's safetensors.
set -euo pipefail

model=${1:?Usage: bench/real-model.sh MODEL.gguf [ARGUMENT…]}
shift
window=8192
port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => s.close(console.log(s.address().port + "")))')
folder=$(mktemp -d)

llama-server --model "$model" --host 127.0.0.1 --port "$port" --ctx-size $window --parallel 1 --jinja \
  >"$folder/server.log" 2>&1 &
server=$!
trap 'kill $server 2>/dev/null; rm -rf "$folder"' EXIT
until curl --silent --fail --output /dev/null --noproxy '*' "http://127.0.0.1:$port/health"; do
  kill -0 $server 2>/dev/null || { cat "$folder/server.log" >&2 && exit 1; }
  sleep 1
done

cat >"$folder/oncall.yaml" <<CONFIG
model: llamacpp:small
providers:
  llamacpp:
    baseUrl: http://127.0.0.1:$port/v1
    contextWindow: $window
    body: { temperature: 0 }
CONFIG
time ONCALL_CONFIG="$folder/oncall.yaml" node "$(dirname "$0")/../dist/cli/main.js" "${@:-demo}"
