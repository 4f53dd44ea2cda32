#!/usr/bin/env bash
# Builds the C++ tests with sanitizers and runs them: `address` (with UBSan) or `thread`. Run scripts/test.sh first, for
# the packages. Other arguments go to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  address) flags="-fsanitize=address,undefined -fno-sanitize-recover=all" ;;
  thread) flags="-fsanitize=thread" ;;
  *) echo "usage: $0 address|thread [CTEST_OPTIONS...]" >&2 && exit 2 ;;
esac
build=build-$1
cmake -B "$build" -G Ninja -DCMAKE_CXX_FLAGS="$flags" -DCMAKE_CXX_FLAGS_RELEASE="-O1 -g1" \
  -DRASTERFEED_CUDA=OFF -DRASTERFEED_EXAMPLES=OFF
cmake --build "$build" --parallel "$(nproc)" --target rasterfeed_tests

# Into files, because a renderer that a sanitizer ends is replaced, and its test would pass.
reports=$PWD/$build/reports
rm -rf "$reports" && mkdir -m 777 "$reports"
export ASAN_OPTIONS="log_path=$reports/address:handle_segv=0:handle_sigbus=0:allocator_may_return_null=1"
export UBSAN_OPTIONS="log_path=$reports/undefined:print_stacktrace=1"
export TSAN_OPTIONS="log_path=$reports/thread:handle_segv=0:handle_sigbus=0:suppressions=$PWD/tests/thread-suppressions.txt"
status=0
ctest --test-dir "$build" --output-on-failure --parallel "$(nproc)" --exclude-regex '^Package' "${@:2}" || status=$?
if grep -r -A40 'ERROR: \|WARNING: Thread\|runtime error' "$reports"; then status=1; fi
exit "$status"
