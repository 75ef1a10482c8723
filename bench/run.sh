#!/usr/bin/env bash
# bench/run.sh [SIZE [TOKENS]]: tunes the first card, then times deltatune and its peers on one random checkpoint.
# Needs `deltatune` in build/bin or on the PATH, and a Python with torch, transformers and fla-core.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
size=${1:-0.8B}
tokens=${2:-128,520,2048,8192,32768}
out=${BENCH_OUT:-$here/../build/peers}/$size
PATH=$here/../build/bin:$PATH

mkdir -p "$out"
[[ -e $out/checkpoint/config.json ]] || python3 "$here/checkpoint.py" "$out/checkpoint" --size "$size"
deltatune tune --model "$size" --out "$out/profile.json" >&2
deltatune bench --model "$out/checkpoint" --tokens "$tokens" --profile "$out/profile.json" --out "$out/result.json" >&2
python3 "$here/peers.py" "$out/checkpoint" --peers floor,stack --tokens "$tokens" >"$out/peers.jsonl"
python3 "$here/table.py" "$out/result.json" "$out/peers.jsonl"
