#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Tests that lack a GPU or the real data say that they skip.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-dependencies.sh --tests
[[ -x .venv/bin/pip ]] || /usr/bin/python3 -m venv .venv
# The build needs only nanobind, so the other packages arrive while it runs.
install=(.venv/bin/pip install --quiet --no-compile)
"${install[@]}" "$(grep '^nanobind' tests/python/requirements.txt)"
{
  "${install[@]}" --requirement tests/python/requirements.txt
  "${install[@]}" --no-deps --requirement tests/python/requirements-alone.txt
} &
installing=$!

[[ -f build/CMakeCache.txt ]] || export CMAKE_GENERATOR=Ninja
cmake -B build -DRASTERFEED_TESTS=ON -DRASTERFEED_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python"
cmake --build build --parallel "$(nproc)"
wait "$installing"

export PATH="$PWD/.venv/bin:$PATH"
unset PYTHONDONTWRITEBYTECODE # Otherwise every process that a test starts compiles torch again.
# Both suites often wait for other processes, so they run side by side.
# A background job starts with SIGINT ignored, which `env` undoes, because some tests send it.
status=0
env --default-signal=INT,QUIT \
  ctest --test-dir build --output-on-failure --parallel "$(($(nproc) > 1 ? $(nproc) - 1 : 1))" >build/ctest.log 2>&1 &
cpp_tests=$!
PYTHONPATH="$PWD/build/python" pytest -rs tests/python || status=$?
wait "$cpp_tests" || status=$?
cat build/ctest.log
exit "$status"
