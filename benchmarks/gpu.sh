#!/usr/bin/env bash
# The CUDA tests and the benchmark, within ten minutes. Needs no network, DVC or attack library.
#
#   benchmarks/gpu.sh FOLDER [OPTION OF svib bench]...
#
# FOLDER gets a log of each part, and JSON of each case that ended. A part that fails, or overruns
# its share of the time, does not stop the others.
set -uo pipefail
[[ $# -ge 1 ]] || { echo "usage: $0 FOLDER [OPTION OF svib bench]..." >&2; exit 2; }
mkdir -p -- "$1" && out=$(realpath -- "$1") || exit
shift
root=$(realpath "$(dirname "$0")/..")
export HF_HUB_OFFLINE=1 PYTHONPATH=$root/src${PYTHONPATH:+:$PYTHONPATH}
options=("$@") status=0

# part NAME END COMMAND...: END counts seconds from the start, so spare time passes to later parts.
part() {
    local name=$1 left=$(($2 > SECONDS ? $2 - SECONDS : 1))
    shift 2
    echo "== $name"
    timeout --kill-after=3 "$left" "$@" 2>&1 | tee "$out/$name.log" ||
        { echo "== $name failed or ran out of time"; status=1; }
}

bench() {
    local name=$1 end=$2
    shift 2
    part "$name" "$end" python -m svib bench "$@" --device cuda --random-weights --rounds 2 \
        --out "$out/$name.json" "${options[@]}"
}

part tests 120 python -m pytest "$root/tests/cuda" -q -o addopts=--import-mode=importlib
bench targets 330 train_imdb train_imagenet pwws
for precision in tf32 bfloat16; do
    bench "$precision" $((SECONDS + 55)) extract_text train_imagenet --quick --precision "$precision"
done
bench others 590 miro_step miro_step_text train_small extract_text extract_images fgs pgd deepwordbug pwws_one_head cw
exit "$status"
