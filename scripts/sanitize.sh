#!/usr/bin/env bash
# Builds the C++ tests with sanitizers and runs them. Run scripts/test.sh first, for the packages. The modes:
#   address   every test, under ASan and UBSan
#   thread    every test, under TSan
#   quick     a few minutes' worth under ASan and UBSan, for CI: the readers of configs, zarrs, maps and messages,
#             and samples on their whole way through the cpu renderer, the launcher and the loader
# Other arguments go to ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
optimisation=-O1
options=(-DRASTERFEED_CUDA=OFF -DRASTERFEED_EXAMPLES=OFF)
targets=(rasterfeed_tests)
chosen=(--exclude-regex '^Package')
case "${1:-}" in
  address) ;;
  thread) flags="-fsanitize=thread" ;;
  quick)
    # Most of a short run is compiling. Clang without optimisation takes about half of GCC's time for sanitized code,
    # and one instruction set stands for all, since they share their source.
    scripts/install-dependencies.sh --tests clang libclang-rt-dev
    optimisation="-O0 -DHWY_COMPILE_ONLY_STATIC -w"
    options+=(-DCMAKE_CXX_COMPILER=clang++ -DRASTERFEED_GL=OFF)
    targets=(test_common test_system_samples test_system_sources)
    chosen=(--tests-regex '^(Config|Messages|Wire|Zarr|Outlines|Scenarios|BadPose|BadMap|StoredSamples)\.')
    ;;
  *) echo "usage: $0 address|thread|quick [CTEST_OPTIONS...]" >&2 && exit 2 ;;
esac
build=build-$1
cmake -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_CXX_FLAGS="$flags" \
  -DCMAKE_CXX_FLAGS_SANITIZE="$optimisation -g1" "${options[@]}"
cmake --build "$build" --parallel "$(nproc)" --target "${targets[@]}"

# Reports go into files, because a renderer that a sanitizer ends is replaced, and its test would pass.
reports=$PWD/$build/reports
rm -rf "$reports" && mkdir -m 777 "$reports"
export ASAN_OPTIONS="log_path=$reports/address:handle_segv=0:handle_sigbus=0:allocator_may_return_null=1"
export UBSAN_OPTIONS="log_path=$reports/undefined:print_stacktrace=1"
export TSAN_OPTIONS="log_path=$reports/thread:handle_segv=0:handle_sigbus=0:suppressions=$PWD/tests/thread-suppressions.txt"
status=0
ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(nproc)" "${chosen[@]}" "${@:2}" || status=$?
if grep -r -A40 'ERROR: \|WARNING: Thread\|runtime error' "$reports"; then status=1; fi
exit "$status"
