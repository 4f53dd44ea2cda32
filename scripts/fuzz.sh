#!/usr/bin/env bash
# usage: scripts/fuzz.sh [SECONDS] [TARGET...]
# Runs each target of tests/fuzz (default: all) for that long (default: 120), and stops at the first finding.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v clang++ >/dev/null; then
  echo "libFuzzer needs clang: apt install clang libclang-rt-dev" >&2
  exit 1
fi
seconds=${1:-120}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || read -ra targets <<<"$(sed -n 's/^add_fuzzer(\([a-z_]*\).*/\1/p' tests/fuzz/CMakeLists.txt | xargs)"
build=build-fuzz
cmake -S tests/fuzz -B $build -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ >/dev/null
cmake --build $build --target "${targets[@]/#/fuzz_}"

# Most targets write files for each input, which is fastest in memory.
TMPDIR=$(mktemp -d -p /dev/shm)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT
for target in "${targets[@]}"; do
  mkdir -p "$build/corpus/$target"
  if ! "$build/fuzz_$target" -max_total_time="$seconds" -timeout=30 -rss_limit_mb=4096 -dict=tests/fuzz/words.dict \
    -artifact_prefix="$build/$target-" "$build/corpus/$target" >"$build/$target.log" 2>&1; then
    tail -n 60 "$build/$target.log" >&2
    exit 1
  fi
  echo "$target: $(tail -n 1 "$build/$target.log")"
done
