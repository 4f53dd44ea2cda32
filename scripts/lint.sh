#!/usr/bin/env bash
# Checks format, lint and types. Run scripts/test.sh first: this uses its build and its Python environment.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-dependencies.sh --tests clang-format clang-tidy git
git ls-files -z '*.h' '*.cpp' '*.cu' | xargs -0 clang-format --dry-run --Werror
.venv/bin/ruff format --check .
.venv/bin/ruff check .
.venv/bin/mypy

# The largest first, so that the cores finish together. Sources that this build leaves out take a neighbour's flags;
# those that need the CUDA Toolkit are checked where it is installed. Checking one vector target checks their one source.
sources=$(git ls-files '*.cpp' | xargs ls -S)
if ! grep -q 'common/cuda/cuda.cpp' build/compile_commands.json; then
  sources=$(xargs grep -LE '#include [<"](common/cuda/|consumer/cuda/|cuda_)' <<<"$sources")
fi
xargs -P "$(nproc)" -n 1 clang-tidy -p build --quiet --extra-arg=-DHWY_COMPILE_ONLY_STATIC --extra-arg=-w <<<"$sources" 2>&1 |
  { grep -v 'warnings\? generated' || true; }
